/* What a recording needs of an executable or library: its bytes, segments and build id.
 *
 * Symbols and debug information are the debugger's business. A live recorder should keep one of
 * these per file from stop to stop, since decoded work is reused only for the same data object. */
#ifndef PTRAIL_RECORDING_ELF_H
#define PTRAIL_RECORDING_ELF_H

#include "base/array.h"
#include "base/data.h"

enum { PTRAIL_MAX_BUILD_ID_BYTES = 64 };

/* The part of a loadable segment that lies in the file. */
struct ptrail_elf_segment {
    uint64_t address, offset, size;
    bool is_executable;
};

struct ptrail_elf {
    struct ptrail_data *data;
    char *path; /* null if it came from memory */
    PTRAIL_ARRAY(struct ptrail_elf_segment) segments;
    uint64_t base; /* the file's own address for its first segment */
    bool is_32_bit;
    char build_id[2 * PTRAIL_MAX_BUILD_ID_BYTES + 1]; /* in lower-case hex; empty if it has none */
    bool has_debug_link;
    uint32_t debug_link_crc;
};

/* Reads headers only. `hold` is as for ptrail_data_open(). */
struct ptrail_error *ptrail_elf_open(const char *path, bool hold, struct ptrail_elf **elf);
/* Copies an image that is laid out as its file would be, such as the vdso. */
struct ptrail_error *ptrail_elf_copy(const void *bytes, size_t size, struct ptrail_elf **elf);
void ptrail_elf_destroy(struct ptrail_elf *elf);

/* Where the first segment lies if `size` bytes of the file from `offset` on are mapped as code at
 * `address`. Gives false if they belong to no segment. */
bool ptrail_elf_load_address(const struct ptrail_elf *elf, uint64_t address, uint64_t offset,
                             uint64_t size, uint64_t *load_address);

/* The checksum by which a debug link names its file. */
struct ptrail_error *ptrail_elf_crc(struct ptrail_data *file, uint32_t *crc);

enum { PTRAIL_ELF_WRAPPER_BYTES = 512 }; /* of the headers, with one segment */

/* Puts headers before bare code. There is at least one segment, and its offset is one in `code`. */
struct ptrail_error *ptrail_elf_wrap(struct ptrail_data *code,
                                     const struct ptrail_elf_segment *segments, size_t count,
                                     struct ptrail_data **wrapped);

#endif
