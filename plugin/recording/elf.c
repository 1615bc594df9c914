#include "recording/elf.h"

#include "base/reader.h"
#include "base/text/text.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static struct ptrail_error *read_segments(Elf *handle, struct ptrail_elf *elf) {
    size_t count;
    if (elf_getphdrnum(handle, &count))
        return ptrail_fail("%s", elf_errmsg(-1));
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(handle, (int)i, &header))
            return ptrail_fail("%s", elf_errmsg(-1));
        if (header.p_type != PT_LOAD)
            continue;
        if (header.p_filesz > elf->data->size ||
            header.p_offset > elf->data->size - header.p_filesz)
            return ptrail_fail("it is cut short, or holds debug information only");
        struct ptrail_elf_segment segment = {header.p_vaddr, header.p_offset, header.p_filesz,
                                             header.p_flags & PF_X};
        if (!PTRAIL_PUSH(&elf->segments, segment))
            return ptrail_out_of_memory();
    }
    if (!elf->segments.count)
        return ptrail_fail("it has no loadable segment");
    elf->base = elf->segments.items[0].address;
    return NULL;
}

/* A separate debug file has the build id and the headers of its program, but not its code. */
static bool has_code_removed(Elf *handle) {
    bool has_hollow_section = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(handle, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        if (header.sh_type != SHT_NOBITS)
            return false;
        has_hollow_section = true;
    }
    return has_hollow_section;
}

static struct ptrail_error *read_headers(Elf *handle, struct ptrail_elf *elf) {
    GElf_Ehdr header;
    if (!handle || !gelf_getehdr(handle, &header))
        return ptrail_fail("it is not an ELF file");
    if (header.e_machine != EM_X86_64 && header.e_machine != EM_386)
        return ptrail_fail("it is not for x86");
    if (has_code_removed(handle))
        return ptrail_fail("it holds debug information only");
    elf->is_32_bit = header.e_machine == EM_386;
    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(handle, &id);
    if (id_size > 0)
        ptrail_text_hex(id, PTRAIL_MIN((size_t)id_size, PTRAIL_MAX_BUILD_ID_BYTES), elf->build_id);
    else
        elf->has_debug_link = dwelf_elf_gnu_debuglink(handle, &elf->debug_link_crc);
    return read_segments(handle, elf);
}

static bool is_still_at(int descriptor, const char *path) {
    struct stat opened, named;
    return !fstat(descriptor, &opened) && !stat(path, &named) && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* libelf needs a descriptor of its own, which must be for the same file as the data. */
static struct ptrail_error *read_file(int descriptor, bool hold, struct ptrail_elf *elf) {
    PTRAIL_TRY(ptrail_data_open(elf->path, hold, &elf->data));
    if (!is_still_at(descriptor, elf->path))
        return ptrail_fail("%s was replaced while it was being opened", elf->path);
    elf_version(EV_CURRENT);
    Elf *handle = elf_begin(descriptor, ELF_C_READ, NULL);
    struct ptrail_error *error = read_headers(handle, elf);
    elf_end(handle);
    return error ? ptrail_error_prefix(error, "cannot use %s: ", elf->path) : NULL;
}

static struct ptrail_error *open_file(const char *path, bool hold, struct ptrail_elf *elf) {
    if (!(elf->path = strdup(path)))
        return ptrail_out_of_memory();
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return ptrail_fail_errno("cannot open %s", path);
    struct ptrail_error *error = read_file(descriptor, hold, elf);
    close(descriptor);
    return error;
}

static struct ptrail_error *copy_image(const void *bytes, size_t size, struct ptrail_elf *elf) {
    char *copy = malloc(PTRAIL_MAX(size, 1));
    if (!copy)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_data_adopt(memcpy(copy, bytes, size), size, &elf->data));
    elf_version(EV_CURRENT);
    Elf *handle = elf_memory(copy, size);
    struct ptrail_error *error = read_headers(handle, elf);
    elf_end(handle);
    return error;
}

static struct ptrail_error *hand_over(struct ptrail_error *error, struct ptrail_elf *made,
                                      struct ptrail_elf **elf) {
    if (error)
        ptrail_elf_destroy(made);
    else
        *elf = made;
    return error;
}

struct ptrail_error *ptrail_elf_open(const char *path, bool hold, struct ptrail_elf **elf) {
    struct ptrail_elf *made = calloc(1, sizeof *made);
    return made ? hand_over(open_file(path, hold, made), made, elf) : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_elf_copy(const void *bytes, size_t size, struct ptrail_elf **elf) {
    struct ptrail_elf *made = calloc(1, sizeof *made);
    return made ? hand_over(copy_image(bytes, size, made), made, elf) : ptrail_out_of_memory();
}

void ptrail_elf_destroy(struct ptrail_elf *elf) {
    if (!elf)
        return;
    ptrail_data_release(elf->data);
    free(elf->path);
    free(elf->segments.items);
    free(elf);
}

/* Segments can share a page of the file, so an executable one is preferred. */
bool ptrail_elf_load_address(const struct ptrail_elf *elf, uint64_t address, uint64_t offset,
                             uint64_t size, uint64_t *load_address) {
    const struct ptrail_elf_segment *best = NULL;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct ptrail_elf_segment *segment = &elf->segments.items[i];
        bool overlaps = segment->offset < offset ? offset - segment->offset < segment->size
                                                 : segment->offset - offset < size;
        if (overlaps && (!best || (segment->is_executable && !best->is_executable)))
            best = segment;
    }
    if (best)
        *load_address = address + (best->offset - offset) - (best->address - elf->base);
    return best;
}

struct ptrail_error *ptrail_elf_crc(struct ptrail_data *file, uint32_t *crc) {
    enum { READ_BYTES = 256 << 10 };
    struct ptrail_scanner scanner = {.data = file};
    struct ptrail_error *error = NULL;
    *crc = 0;
    for (uint64_t at = 0; !error && at < file->size; at += READ_BYTES) {
        struct ptrail_reader bytes;
        if (!(error = ptrail_scanner_view(&scanner, at, READ_BYTES, &bytes)))
            *crc = (uint32_t)crc32_z(*crc, bytes.next, bytes.left);
    }
    ptrail_scanner_deinit(&scanner);
    return error;
}
