/* The file is read through its data object, not by libelf, which needs a descriptor or the whole
 * image: the bytes must be those that were decoded, and a module can be larger than our memory. */
#include "symbols/code_map.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { START_BYTES = 64 }; /* about what start-up code takes */

struct headers {
    struct ptrail_data *file;
    struct ptrail_section table, names;
    size_t count;
    uint64_t entry;
    bool is_32_bit;
};

static const Elf64_Shdr *header_at(const struct headers *headers, size_t index) {
    static const Elf64_Shdr none;
    return index < headers->count ? (const Elf64_Shdr *)headers->table.bytes + index : &none;
}

static const char *name_at(const struct ptrail_section *names, uint64_t offset) {
    return offset < names->size ? (const char *)names->bytes + offset : "";
}

/* A section that is not in the file stays empty. */
static struct ptrail_error *read_section(const struct headers *headers, const Elf64_Shdr *header,
                                         struct ptrail_section *section) {
    struct ptrail_data *file = headers->file;
    if (section->bytes || header->sh_type == SHT_NOBITS || header->sh_offset > file->size ||
        header->sh_size > file->size - header->sh_offset)
        return NULL;
    if (!(section->bytes = malloc(header->sh_size + 1)))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_data_read(file, header->sh_offset, header->sh_size, section->bytes));
    section->bytes[header->sh_size] = 0;
    section->address = header->sh_addr;
    section->size = header->sh_size;
    section->is_32_bit = headers->is_32_bit;
    return NULL;
}

enum ptrail_function_kind ptrail_function_kind_of(const char *symbol) {
    static const struct {
        const char *name; /* without leading underscores; a final star matches anything */
        enum ptrail_function_kind kind;
    } known[] = {
        {"setjmp", PTRAIL_FUNCTION_SETJMP},
        {"sigsetjmp", PTRAIL_FUNCTION_SETJMP},
        {"getcontext", PTRAIL_FUNCTION_SETJMP},
        {"longjmp", PTRAIL_FUNCTION_LONGJMP},
        {"siglongjmp", PTRAIL_FUNCTION_LONGJMP},
        {"longjmp_chk", PTRAIL_FUNCTION_LONGJMP},
        {"cxa_throw", PTRAIL_FUNCTION_THROW},
        {"cxa_rethrow", PTRAIL_FUNCTION_THROW},
        {"ZSt17rethrow_exception*", PTRAIL_FUNCTION_THROW},
        {"Unwind_RaiseException", PTRAIL_FUNCTION_THROW},
        {"Unwind_ForcedUnwind", PTRAIL_FUNCTION_THROW},
        {"Unwind_Resume_or_Rethrow", PTRAIL_FUNCTION_THROW},
        {"Unwind_Resume", PTRAIL_FUNCTION_RESUME_THROW},
        {"swapcontext", PTRAIL_FUNCTION_SWAP_CONTEXT},
        {"setcontext", PTRAIL_FUNCTION_SET_CONTEXT},
        {"x86_indirect_*", PTRAIL_FUNCTION_STUB},
        {"x86_return_thunk", PTRAIL_FUNCTION_STUB},
        {"llvm_retpoline_*", PTRAIL_FUNCTION_STUB},
    };
    const char *name = symbol + strspn(symbol, "_");
    for (size_t i = 0; i < PTRAIL_COUNT_OF(known); i++) {
        const char *pattern = known[i].name, *rest = name;
        for (; *pattern && *pattern == *rest; rest++)
            pattern++;
        if (*pattern == '*' || (!*pattern && (!*rest || *rest == '@')))
            return known[i].kind;
    }
    return PTRAIL_FUNCTION_PLAIN;
}

static Elf64_Sym symbol_at(const struct ptrail_section *symbols, size_t index) {
    if (!symbols->is_32_bit)
        return ((const Elf64_Sym *)symbols->bytes)[index];
    const Elf32_Sym *narrow = (const Elf32_Sym *)symbols->bytes + index;
    return (Elf64_Sym){narrow->st_name,  narrow->st_info,  narrow->st_other,
                       narrow->st_shndx, narrow->st_value, narrow->st_size};
}

static bool add_symbol(struct ptrail_code_map *map, const struct headers *headers,
                       Elf64_Sym symbol) {
    const Elf64_Shdr *home = header_at(headers, symbol.st_shndx);
    const char *name = name_at(&map->names, symbol.st_name);
    unsigned type = ELF64_ST_TYPE(symbol.st_info), binding = ELF64_ST_BIND(symbol.st_info);
    if (!(home->sh_flags & SHF_EXECINSTR) || !*name ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
        return true;
    struct ptrail_extent extent = {
        .start = symbol.st_value,
        .end = symbol.st_size ? symbol.st_value + symbol.st_size : home->sh_addr + home->sh_size,
        .symbol = name,
        .kind = ptrail_function_kind_of(name),
        .rank = symbol.st_size ? 2 + (binding != STB_LOCAL) + (binding == STB_GLOBAL) : 0,
    };
    return extent.end <= extent.start || PTRAIL_PUSH(&map->extents, extent);
}

static struct ptrail_error *add_symbols(struct ptrail_code_map *map, const struct headers *headers,
                                        const Elf64_Shdr *table) {
    struct ptrail_section symbols = {0};
    PTRAIL_TRY(read_section(headers, header_at(headers, table->sh_link), &map->names));
    struct ptrail_error *error = read_section(headers, table, &symbols);
    size_t count = symbols.size / (headers->is_32_bit ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym));
    for (size_t i = 0; !error && i < count; i++)
        if (!add_symbol(map, headers, symbol_at(&symbols, i)))
            error = ptrail_out_of_memory();
    free(symbols.bytes);
    return error;
}

static struct ptrail_error *add_section(struct ptrail_code_map *map, const struct headers *headers,
                                        const Elf64_Shdr *header) {
    const char *name = name_at(&headers->names, header->sh_name);
    if (strcmp(name, ".gcc_except_table") == 0)
        return read_section(headers, header, &map->exception_tables);
    if (strncmp(name, ".plt", strlen(".plt")) == 0 || strcmp(name, ".iplt") == 0) {
        struct ptrail_extent stubs = {header->sh_addr, header->sh_addr + header->sh_size,
                                      .kind = PTRAIL_FUNCTION_STUB, .rank = 1};
        return PTRAIL_PUSH(&map->extents, stubs) ? NULL : ptrail_out_of_memory();
    }
    if (strcmp(name, ".eh_frame") != 0)
        return NULL;
    struct ptrail_section frames = {0};
    struct ptrail_error *error = read_section(headers, header, &frames);
    if (!error)
        error = ptrail_code_map_add_frames(map, &frames);
    free(frames.bytes);
    return error;
}

/* Makes the section headers of a 32-bit file those of a 64-bit one. */
static struct ptrail_error *widen_headers(struct headers *headers) {
    const Elf32_Shdr *narrow = (const Elf32_Shdr *)headers->table.bytes;
    Elf64_Shdr *wide = calloc(headers->count + 1, sizeof *wide);
    if (!wide)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < headers->count; i++)
        wide[i] = (Elf64_Shdr){narrow[i].sh_name, narrow[i].sh_type,   narrow[i].sh_flags,
                               narrow[i].sh_addr, narrow[i].sh_offset, narrow[i].sh_size,
                               narrow[i].sh_link};
    free(headers->table.bytes);
    headers->table.bytes = (uint8_t *)wide;
    return NULL;
}

/* Leaves `headers` empty if the file is no ELF file. */
static struct ptrail_error *read_headers(struct headers *headers) {
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (!headers->file || headers->file->size < sizeof header)
        return NULL;
    PTRAIL_TRY(ptrail_data_read(headers->file, 0, sizeof header, &header));
    if (memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if ((headers->is_32_bit = header.wide.e_ident[EI_CLASS] == ELFCLASS32))
        header.wide = (Elf64_Ehdr){.e_entry = header.narrow.e_entry,
                                   .e_shoff = header.narrow.e_shoff,
                                   .e_shnum = header.narrow.e_shnum,
                                   .e_shstrndx = header.narrow.e_shstrndx};
    size_t each = headers->is_32_bit ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr);
    Elf64_Shdr table = {.sh_offset = header.wide.e_shoff, .sh_size = header.wide.e_shnum * each};
    PTRAIL_TRY(read_section(headers, &table, &headers->table));
    headers->count = headers->table.size / each;
    headers->entry = header.wide.e_entry;
    if (headers->is_32_bit)
        PTRAIL_TRY(widen_headers(headers));
    return read_section(headers, header_at(headers, header.wide.e_shstrndx), &headers->names);
}

static const Elf64_Shdr *find_section(const struct headers *headers, uint32_t type) {
    for (size_t i = 0; i < headers->count; i++)
        if (header_at(headers, i)->sh_type == type)
            return header_at(headers, i);
    return NULL;
}

static struct ptrail_error *add_sections(struct ptrail_code_map *map, struct headers *headers,
                                         struct headers *debug) {
    PTRAIL_TRY(read_headers(headers));
    PTRAIL_TRY(read_headers(debug));
    for (size_t i = 0; i < headers->count; i++)
        PTRAIL_TRY(add_section(map, headers, header_at(headers, i)));
    /* In a stripped dynamic loader, nothing else tells of this function. */
    struct ptrail_extent start = {headers->entry, headers->entry + START_BYTES,
                                  .kind = PTRAIL_FUNCTION_START};
    if (start.start && !PTRAIL_PUSH(&map->extents, start))
        return ptrail_out_of_memory();
    const struct headers *richer = find_section(debug, SHT_SYMTAB) ? debug : headers;
    const Elf64_Shdr *symbols = find_section(richer, SHT_SYMTAB);
    symbols = symbols ? symbols : find_section(richer, SHT_DYNSYM);
    return symbols ? add_symbols(map, richer, symbols) : NULL;
}

static int compare_extents(const void *one, const void *other) {
    const struct ptrail_extent *a = one, *b = other;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start) : a->rank - b->rank;
}

/* Aliases come in rising rank. */
static void merge_alias(struct ptrail_extent *extent, const struct ptrail_extent *alias) {
    extent->end = alias->rank && !extent->rank ? alias->end : PTRAIL_MAX(extent->end, alias->end);
    extent->rank = alias->rank;
    extent->symbol = alias->symbol ? alias->symbol : extent->symbol;
    extent->kind = PTRAIL_MAX(extent->kind, alias->kind);
    extent->exception_table |= alias->exception_table;
    extent->neighbour |= alias->neighbour;
    extent->starts_in_frame |= alias->starts_in_frame;
}

static void merge_extents(struct ptrail_code_map *map) {
    struct ptrail_extent *extents = map->extents.items;
    if (!extents)
        return;
    qsort(extents, map->extents.count, sizeof *extents, compare_extents);
    size_t kept = 1;
    for (size_t i = 1; i < map->extents.count; i++) {
        struct ptrail_extent *last = &extents[kept - 1], next = extents[i];
        bool is_inside = next.start < last->end && last->rank;
        if (next.start == last->start) {
            merge_alias(last, &next);
        } else if (!is_inside || (next.rank && last->kind != PTRAIL_FUNCTION_STUB)) {
            next.end = is_inside ? PTRAIL_MAX(next.end, last->end) : next.end;
            extents[kept++] = next;
        }
    }
    map->extents.count = kept;
}

struct ptrail_error *ptrail_code_map_read(struct ptrail_code_map *map, struct ptrail_data *file,
                                          struct ptrail_data *debug_file) {
    struct headers headers = {file}, debug = {debug_file};
    struct ptrail_error *error = add_sections(map, &headers, &debug);
    free(headers.table.bytes);
    free(headers.names.bytes);
    free(debug.table.bytes);
    free(debug.names.bytes);
    PTRAIL_TRY(error);
    merge_extents(map);
    return NULL;
}

void ptrail_code_map_deinit(struct ptrail_code_map *map) {
    free(map->extents.items);
    free(map->names.bytes);
    free(map->exception_tables.bytes);
}

struct ptrail_extent *ptrail_code_map_find(const struct ptrail_code_map *map, uint64_t address) {
    size_t count = PTRAIL_COUNT_UP_TO(map->extents.items, map->extents.count, start, address);
    return count && address < map->extents.items[count - 1].end ? &map->extents.items[count - 1]
                                                                : NULL;
}
