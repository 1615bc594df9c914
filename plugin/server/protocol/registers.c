#include "server/protocol/registers.h"

#include "base/array.h"

/* Registers of one kind, up to the first of the next row. */
static const struct row {
    unsigned first, size;
    const char *group, *encoding, *format;
} rows[] = {
    {PTRAIL_REMOTE_RAX, 8, "general", "uint", "hex"},
    {PTRAIL_REMOTE_CS, 4, "general", "uint", "hex"},
    {PTRAIL_REMOTE_ST0, 10, "float", "vector", "vector-uint8"},
    {PTRAIL_REMOTE_FCTRL, 4, "float", "uint", "hex"},
    {PTRAIL_REMOTE_XMM0, 16, "vector", "vector", "vector-uint8"},
};

static const struct row *row_of(uint64_t number) {
    const struct row *row = &rows[PTRAIL_COUNT_OF(rows) - 1];
    while (row->first > number)
        row--;
    return row;
}

unsigned ptrail_remote_register_size(uint64_t number) {
    return number < PTRAIL_REMOTE_REGISTER_COUNT ? row_of(number)->size : 0;
}

unsigned ptrail_remote_register_offset(unsigned number) {
    unsigned offset = 0;
    while (number--)
        offset += ptrail_remote_register_size(number);
    return offset;
}

static void write_name(struct ptrail_writer *out, unsigned number, bool is_32_bit) {
    static const char *const names[PTRAIL_REMOTE_XMM0] = {
        "rax", "rcx", "rdx", "rbx", "rsp",   "rbp",   "rsi",  "rdi",    "r8",      "r9",
        "r10", "r11", "r12", "r13", "r14",   "r15",   "rip",  "rflags", "fs_base", "gs_base",
        "cs",  "ss",  "ds",  "es",  "fs",    "gs",    "st0",  "st1",    "st2",     "st3",
        "st4", "st5", "st6", "st7", "fctrl", "fstat", "ftag", "mxcsr"};
    if (number >= PTRAIL_REMOTE_YMM0H)
        ptrail_write_format(out, "ymm%uh", number - PTRAIL_REMOTE_YMM0H);
    else if (number >= PTRAIL_REMOTE_XMM0)
        ptrail_write_format(out, "xmm%u", number - PTRAIL_REMOTE_XMM0);
    else
        ptrail_write_format(out, "%s%s", is_32_bit ? "e" : "", names[number] + is_32_bit);
}

static bool exists_in_32_bits(unsigned number) {
    return number < 8 || number == PTRAIL_REMOTE_RIP || number == PTRAIL_REMOTE_RFLAGS;
}

void ptrail_write_target_description(struct ptrail_writer *out, bool is_32_bit) {
    ptrail_write_format(out,
                        "<?xml version=\"1.0\"?><target version=\"1.0\">"
                        "<architecture>%s</architecture><feature name=\"ptrail\">",
                        is_32_bit ? "i386" : "i386:x86-64");
    for (unsigned number = 0; number < PTRAIL_REMOTE_REGISTER_COUNT; number++) {
        const struct row *row = row_of(number);
        if (is_32_bit && !exists_in_32_bits(number))
            continue;
        ptrail_write_text(out, "<reg name=\"");
        write_name(out, number, is_32_bit);
        ptrail_write_format(
            out, "\" regnum=\"%u\" bitsize=\"%u\" group=\"%s\" encoding=\"%s\" format=\"%s\"%s/>",
            number, is_32_bit ? 32 : 8 * row->size, row->group, row->encoding, row->format,
            number == PTRAIL_REMOTE_FS_BASE ? " generic=\"tp\"" : "");
    }
    ptrail_write_text(out, "</feature></target>");
}
