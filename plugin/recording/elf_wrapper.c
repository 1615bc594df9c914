/* Bare code as an ELF file, which is the only form in which LLDB loads a module. */
#include "recording/elf.h"

#include <elf.h>

#define SECTION_NAMES "\0.text\0.shstrtab"

enum { NULL_SECTION, TEXT_SECTION, NAMES_SECTION, SECTION_COUNT };

struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    Elf64_Shdr sections[SECTION_COUNT];
    char names[PTRAIL_ELF_WRAPPER_BYTES - sizeof(Elf64_Ehdr) - sizeof(Elf64_Phdr) -
               SECTION_COUNT * sizeof(Elf64_Shdr)];
};

struct ptrail_error *ptrail_elf_wrap(struct ptrail_data *code, struct ptrail_data **wrapped) {
    const struct headers headers = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT, ELFOSABI_LINUX},
                 .e_type = ET_DYN,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_phoff = offsetof(struct headers, segment),
                 .e_shoff = offsetof(struct headers, sections),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 1,
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = SECTION_COUNT,
                 .e_shstrndx = NAMES_SECTION},
        .segment = {.p_type = PT_LOAD,
                    .p_flags = PF_R | PF_X,
                    .p_offset = sizeof headers,
                    .p_filesz = code->size,
                    .p_memsz = code->size,
                    .p_align = 1},
        .sections = {[TEXT_SECTION] = {.sh_name = sizeof "",
                                       .sh_type = SHT_PROGBITS,
                                       .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                       .sh_offset = sizeof headers,
                                       .sh_size = code->size},
                     [NAMES_SECTION] = {.sh_name = sizeof "\0.text",
                                        .sh_type = SHT_STRTAB,
                                        .sh_offset = offsetof(struct headers, names),
                                        .sh_size = sizeof SECTION_NAMES}},
        .names = SECTION_NAMES};
    struct ptrail_data *head;
    PTRAIL_TRY(ptrail_data_copy(&headers, sizeof headers, &head));
    const struct ptrail_data_part parts[] = {{head, 0, head->size}, {code, 0, code->size}};
    struct ptrail_error *error = ptrail_data_join(parts, PTRAIL_COUNT_OF(parts), wrapped);
    ptrail_data_release(head);
    return error;
}
