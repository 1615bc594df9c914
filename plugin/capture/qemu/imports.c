#include "capture/qemu/imports.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers */

static Elf64_Xword dynamic_value(const struct link_map *program, Elf64_Sxword tag) {
    for (const Elf64_Dyn *entry = program->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static bool replace_in_table(Elf64_Sxword table_tag, Elf64_Sxword size_tag, const char *name,
                             void (*replacement)(void)) {
    const struct link_map *program = _r_debug.r_map;
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(program, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(program, DT_STRTAB);
    const Elf64_Rela *table = (const Elf64_Rela *)dynamic_value(program, table_tag);
    size_t count = dynamic_value(program, size_tag) / sizeof *table;
    bool is_replaced = false;
    for (size_t i = 0; table && symbols && names && i < count; i++) {
        Elf64_Xword type = ELF64_R_TYPE(table[i].r_info);
        if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
            strcmp(names + symbols[ELF64_R_SYM(table[i].r_info)].st_name, name) != 0)
            continue;
        uintptr_t slot = program->l_addr + table[i].r_offset, page_size = getpagesize();
        if (mprotect((void *)(slot - slot % page_size), page_size, PROT_READ | PROT_WRITE))
            return false;
        *(void (**)(void))slot = replacement;
        is_replaced = true;
    }
    return is_replaced;
}

/* NOLINTEND(performance-no-int-to-ptr) */

bool imports_replace(const char *name, void (*replacement)(void)) {
    return replace_in_table(DT_JMPREL, DT_PLTRELSZ, name, replacement) ||
           replace_in_table(DT_RELA, DT_RELASZ, name, replacement);
}
