#include "support/sample_elf.h"

#include "base/text/text.h"
#include "support/encoder.h"
#include "support/scratch.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

struct first_page {
    Elf64_Ehdr file;
    Elf64_Phdr segments[3];
    struct note {
        Elf64_Nhdr header;
        char owner[sizeof ELF_NOTE_GNU];
        uint8_t id[SAMPLE_BUILD_ID_BYTES];
    } note;
};

static const char *write_elf(const char *path, uint8_t id_byte, uint64_t base, const void *code,
                             size_t size) {
    enum { NOTE_AT = offsetof(struct first_page, note), NOTE_BYTES = sizeof(struct note) };
    struct first_page page = {
        .file = {.e_ident = ELFMAG "\2\1\1",
                 .e_type = ET_DYN,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_phoff = sizeof(Elf64_Ehdr),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = id_byte ? 3 : 2},
        .segments = {{PT_LOAD, PF_R, 0, base, 0, sizeof page, sizeof page, SAMPLE_CODE_OFFSET},
                     {PT_LOAD, PF_R | PF_X, SAMPLE_CODE_OFFSET, base + SAMPLE_CODE_ADDRESS,
                      SAMPLE_CODE_ADDRESS, size, size, SAMPLE_CODE_OFFSET},
                     {PT_NOTE, PF_R, NOTE_AT, NOTE_AT, NOTE_AT, NOTE_BYTES, NOTE_BYTES, 4}},
        .note = {{sizeof ELF_NOTE_GNU, SAMPLE_BUILD_ID_BYTES, NT_GNU_BUILD_ID}, ELF_NOTE_GNU}};
    memset(page.note.id, id_byte, sizeof page.note.id);
    static const uint8_t filler[SAMPLE_CODE_OFFSET - sizeof page];
    struct encoder out = {0};
    encode_bytes(&out, &page, sizeof page);
    encode_bytes(&out, filler, sizeof filler);
    encode_bytes(&out, code, size);
    write_file(path, out.bytes.items, out.bytes.count);
    free(out.bytes.items);
    return path;
}

const char *sample_elf_write(const char *path, uint8_t id_byte, const void *code, size_t size) {
    return write_elf(path, id_byte, 0, code, size);
}

const char *sample_elf_write_at(const char *path, uint64_t address, const void *code, size_t size) {
    return write_elf(path, 0, address - SAMPLE_CODE_ADDRESS, code, size);
}

const char *sample_build_id(uint8_t id_byte) {
    uint8_t id[SAMPLE_BUILD_ID_BYTES];
    char digits[2 * sizeof id + 1];
    ptrail_text_hex(memset(id, id_byte, sizeof id), sizeof id, digits);
    return scratch_format("%s", digits);
}
