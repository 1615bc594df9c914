/* Bare code as an ELF file, which is the only form in which LLDB loads a module. */
#include "recording/elf.h"

#include <elf.h>
#include <stdlib.h>

#define SECTION_NAMES "\0.text\0.shstrtab"

enum { NULL_SECTION, NAMES_SECTION, FIRST_TEXT_SECTION };

/* A program header for each segment comes after this, and then the section headers. */
struct head {
    Elf64_Ehdr file;
    char names[PTRAIL_ELF_WRAPPER_BYTES - sizeof(Elf64_Ehdr) - sizeof(Elf64_Phdr) -
               (FIRST_TEXT_SECTION + 1) * sizeof(Elf64_Shdr)];
};

static void write_headers(struct head *head, size_t size, const struct ptrail_elf_segment *segments,
                          size_t count) {
    Elf64_Phdr *loads = (Elf64_Phdr *)(head + 1);
    Elf64_Shdr *sections = (Elf64_Shdr *)(loads + count);
    *head = (struct head){{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                       EV_CURRENT, ELFOSABI_LINUX},
                           .e_type = ET_DYN,
                           .e_machine = EM_X86_64,
                           .e_version = EV_CURRENT,
                           .e_phoff = sizeof *head,
                           .e_shoff = sizeof *head + count * sizeof *loads,
                           .e_ehsize = sizeof(Elf64_Ehdr),
                           .e_phentsize = sizeof *loads,
                           .e_phnum = (uint16_t)count,
                           .e_shentsize = sizeof *sections,
                           .e_shnum = (uint16_t)(FIRST_TEXT_SECTION + count),
                           .e_shstrndx = NAMES_SECTION},
                          SECTION_NAMES};
    sections[NAMES_SECTION] = (Elf64_Shdr){.sh_name = sizeof "\0.text",
                                           .sh_type = SHT_STRTAB,
                                           .sh_offset = offsetof(struct head, names),
                                           .sh_size = sizeof SECTION_NAMES};
    for (size_t i = 0; i < count; i++) {
        loads[i] = (Elf64_Phdr){.p_type = PT_LOAD,
                                .p_flags = PF_R | PF_X,
                                .p_offset = size + segments[i].offset,
                                .p_vaddr = segments[i].address,
                                .p_filesz = segments[i].size,
                                .p_memsz = segments[i].size,
                                .p_align = 1};
        sections[FIRST_TEXT_SECTION + i] = (Elf64_Shdr){.sh_name = sizeof "",
                                                        .sh_type = SHT_PROGBITS,
                                                        .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                                        .sh_addr = segments[i].address,
                                                        .sh_offset = loads[i].p_offset,
                                                        .sh_size = segments[i].size};
    }
}

struct ptrail_error *ptrail_elf_wrap(struct ptrail_data *code,
                                     const struct ptrail_elf_segment *segments, size_t count,
                                     struct ptrail_data **wrapped) {
    size_t size =
        PTRAIL_ELF_WRAPPER_BYTES + (count - 1) * (sizeof(Elf64_Phdr) + sizeof(Elf64_Shdr));
    struct head *head = calloc(1, size);
    if (!head)
        return ptrail_out_of_memory();
    write_headers(head, size, segments, count);
    struct ptrail_data *headers;
    PTRAIL_TRY(ptrail_data_adopt(head, size, &headers));
    const struct ptrail_data_part parts[] = {{headers, 0, size}, {code, 0, code->size}};
    struct ptrail_error *error = ptrail_data_join(parts, PTRAIL_COUNT_OF(parts), wrapped);
    ptrail_data_release(headers);
    return error;
}
