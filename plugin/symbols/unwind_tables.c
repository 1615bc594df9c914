/* .eh_frame and .gcc_except_table, as the Linux Standard Base and the Itanium C++ ABI lay them out.
 * libdw splits the former into entries, and decodes the addresses in neither. */
#include "base/reader.h"
#include "symbols/code_map.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { FORMAT_BITS = 0x0f, BASE_BITS = 0x70, RIP_REGISTER = 16, EIP_REGISTER = 8 };

static uint64_t read_leb128(struct ptrail_reader *reader, bool is_signed) {
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 64; shift += 7) {
        byte = ptrail_read_integer(reader, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_number(struct ptrail_reader *reader, const struct ptrail_section *section,
                            unsigned encoding) {
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_uleb128:
        return read_leb128(reader, false);
    case DW_EH_PE_sleb128:
        return read_leb128(reader, true);
    case DW_EH_PE_udata2:
        return ptrail_read_u16(reader);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)ptrail_read_u16(reader);
    case DW_EH_PE_udata4:
        return ptrail_read_u32(reader);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)ptrail_read_u32(reader);
    default:
        return ptrail_read_integer(reader, section->is_32_bit && !(encoding & FORMAT_BITS) ? 4 : 8);
    }
}

static uint64_t read_address(struct ptrail_reader *reader, unsigned encoding,
                             const struct ptrail_section *section) {
    if (encoding == DW_EH_PE_omit)
        return 0;
    uint64_t here = section->address + (uint64_t)(reader->next - section->bytes);
    uint64_t value = read_number(reader, section, encoding);
    return value && (encoding & BASE_BITS) == DW_EH_PE_pcrel ? here + value : value;
}

static unsigned read_byte(struct ptrail_reader *reader) {
    return (unsigned)ptrail_read_integer(reader, 1);
}

/* What a common information entry says about the entries that refer to it. */
struct conventions {
    Dwarf_Off offset;
    bool is_understood, is_signal_frame, has_no_caller;
    unsigned address_encoding, table_encoding;
};

static int next_entry(const struct ptrail_section *section, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry) {
    const unsigned char ident[EI_NIDENT] = {
        [EI_CLASS] = section->is_32_bit ? ELFCLASS32 : ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    Elf_Data data = {.d_buf = section->bytes, .d_size = section->size};
    return offset < section->size ? dwarf_next_cfi(ident, &data, true, offset, next, entry) : 1;
}

/* Whether the last of these rules says that there is no return address. */
static bool ends_without_caller(const struct ptrail_section *section, const uint8_t *rules,
                                const uint8_t *end) {
    while (end > rules && end[-1] == DW_CFA_nop)
        end--;
    return end - rules >= 2 && end[-2] == DW_CFA_undefined &&
           end[-1] == (section->is_32_bit ? EIP_REGISTER : RIP_REGISTER);
}

static struct conventions read_conventions(const struct ptrail_section *section, Dwarf_Off offset) {
    struct conventions result = {.offset = offset, .table_encoding = DW_EH_PE_omit};
    Dwarf_CFI_Entry entry;
    if (next_entry(section, offset, &offset, &entry) || !dwarf_cfi_cie_p(&entry) ||
        entry.cie.augmentation[0] != 'z')
        return result;
    struct ptrail_reader reader = {entry.cie.augmentation_data, entry.cie.augmentation_data_size};
    for (const char *letter = entry.cie.augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            result.address_encoding = read_byte(&reader);
        else if (*letter == 'L')
            result.table_encoding = read_byte(&reader);
        else if (*letter == 'P')
            read_number(&reader, section, read_byte(&reader));
        else if (*letter == 'S')
            result.is_signal_frame = true;
    }
    result.has_no_caller = ends_without_caller(section, entry.cie.initial_instructions,
                                               entry.cie.initial_instructions_end);
    result.is_understood = !reader.overran;
    return result;
}

static bool read_extent(const struct ptrail_section *section, const struct conventions *conventions,
                        const Dwarf_FDE *entry, struct ptrail_extent *extent) {
    struct ptrail_reader reader = {entry->start, (size_t)(entry->end - entry->start)};
    extent->start = read_address(&reader, conventions->address_encoding, section);
    extent->end = extent->start + read_number(&reader, section, conventions->address_encoding);
    struct ptrail_reader extra = ptrail_read_part(&reader, read_leb128(&reader, false));
    extent->exception_table = read_address(&extra, conventions->table_encoding, section);
    if (reader.overran || extent->end <= extent->start)
        return false;
    if (conventions->has_no_caller ||
        ends_without_caller(section, reader.next, reader.next + PTRAIL_MIN(reader.left, 2)))
        extent->kind = PTRAIL_FUNCTION_START;
    /* A function's first rule comes after its first instruction, at the earliest. */
    unsigned first = read_byte(&reader);
    extent->starts_in_frame = !conventions->is_signal_frame && first > DW_CFA_advance_loc4 &&
                              first != DW_CFA_undefined && (first & 0xc0) != DW_CFA_advance_loc;
    return true;
}

struct ptrail_error *ptrail_code_map_add_frames(struct ptrail_code_map *map,
                                                const struct ptrail_section *eh_frame) {
    struct conventions conventions = {.offset = (Dwarf_Off)-1};
    uint64_t previous_start = 0;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0; next_entry(eh_frame, offset, &offset, &entry) == 0;) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        if (entry.fde.CIE_pointer != conventions.offset)
            conventions = read_conventions(eh_frame, entry.fde.CIE_pointer);
        struct ptrail_extent extent = {.rank = 1};
        if (!conventions.is_understood || !read_extent(eh_frame, &conventions, &entry.fde, &extent))
            continue;
        extent.neighbour = previous_start > extent.start ? previous_start : 0;
        previous_start = extent.start;
        if (!PTRAIL_PUSH(&map->extents, extent))
            return ptrail_out_of_memory();
    }
    return NULL;
}

uint64_t ptrail_code_map_landing_pad(const struct ptrail_code_map *map,
                                     const struct ptrail_extent *extent, uint64_t address,
                                     bool is_pad) {
    const struct ptrail_section *section = &map->exception_tables;
    uint64_t offset = extent->exception_table - section->address;
    if (!extent->exception_table || offset >= section->size)
        return 0;
    struct ptrail_reader reader = {section->bytes + offset, section->size - offset};
    uint64_t base = read_address(&reader, read_byte(&reader), section);
    if (read_byte(&reader) != DW_EH_PE_omit)
        read_leb128(&reader, false); /* where the types are */
    unsigned encoding = read_byte(&reader);
    for (struct ptrail_reader sites = ptrail_read_part(&reader, read_leb128(&reader, false));
         sites.left;) {
        uint64_t start = extent->start + read_number(&sites, section, encoding);
        uint64_t size = read_number(&sites, section, encoding);
        uint64_t pad = read_number(&sites, section, encoding);
        read_leb128(&sites, false); /* the action */
        pad = pad ? pad + (base ? base : extent->start) : 0;
        if (is_pad ? pad == address : address - start < size)
            return pad;
    }
    return 0;
}
