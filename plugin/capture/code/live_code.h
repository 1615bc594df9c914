/* The code that a live process has had over time: files where it is as they have it, else copies.
 *
 * Each version covers those before it. One that takes the place of code that may have run says from
 * when, as `replaced_at_tsc`; for any other that is 0. Versions keep their data objects from stop
 * to stop, so that what was decoded from them stays valid. A zeroed history is empty. */
#ifndef PTRAIL_CAPTURE_CODE_LIVE_CODE_H
#define PTRAIL_CAPTURE_CODE_LIVE_CODE_H

#include "capture/code/maps.h"
#include "recording/builder.h"

/* Each costs memory and time in every snapshot, and a program can begin a million in a second. Code
 * that was replaced before the newest of these counts as missing. */
enum { PTRAIL_MAX_LIVE_EPOCHS = 1 << 18 };

struct ptrail_live_code {
    PTRAIL_ARRAY(struct ptrail_code_version *) versions; /* oldest first */
    /* The same again, to find an address by: single pages in the map, and the rest in the list. */
    struct ptrail_map pages;
    PTRAIL_ARRAY(struct ptrail_code_version *) ranges;
    PTRAIL_ARRAY(struct ptrail_code_file *) files;
    PTRAIL_ARRAY(struct ptrail_module) lost_files;
    /* If set, files are opened once for all who share it. It must live as long as they do. */
    struct ptrail_live_code *keeper_of_files;
    struct ptrail_arena arena;
};

/* Addresses from `start` up to `end` hold the file's bytes from `offset` on. */
struct ptrail_code_region {
    uint64_t start, end, offset;
    const char *path;
    const char *file; /* where to open it, if not at `path` */
};

/* Adds nothing, and leaves `*is_added` false, unless the path names a sound ELF file. */
struct ptrail_error *ptrail_live_code_add_file(struct ptrail_live_code *code,
                                               const struct ptrail_code_region *region,
                                               uint64_t replaced_at_tsc, bool *is_added);
/* Notes that the file was replaced or removed before it could be opened. */
struct ptrail_error *ptrail_live_code_add_lost_file(struct ptrail_live_code *code,
                                                    const struct ptrail_code_region *region);
/* For an ELF image that has no file, such as the vdso. `bytes` fill the region. */
struct ptrail_error *ptrail_live_code_add_image(struct ptrail_live_code *code,
                                                const struct ptrail_code_region *region,
                                                const void *bytes, uint64_t replaced_at_tsc);
struct ptrail_error *ptrail_live_code_add_page(struct ptrail_live_code *code, uint64_t address,
                                               const uint8_t bytes[PTRAIL_CODE_PAGE_SIZE],
                                               uint64_t replaced_at_tsc);
/* A few bytes that have changed. ptrail_live_code_read_page() does not see them. */
struct ptrail_error *ptrail_live_code_add_change(struct ptrail_live_code *code, uint64_t address,
                                                 const void *bytes, size_t size,
                                                 uint64_t replaced_at_tsc);
/* Like a page, but it was read only after it ran, and that the program could write to. */
struct ptrail_error *ptrail_live_code_add_writable_page(struct ptrail_live_code *code,
                                                        uint64_t address,
                                                        const uint8_t bytes[PTRAIL_CODE_PAGE_SIZE],
                                                        uint64_t replaced_at_tsc);
/* For a time during which the range changed unseen, so that either version may have run. */
struct ptrail_error *ptrail_live_code_add_doubt(struct ptrail_live_code *code, uint64_t start,
                                                uint64_t end, uint64_t replaced_at_tsc);

/* All code is gone from this time on, as after an exec. */
struct ptrail_error *ptrail_live_code_clear(struct ptrail_live_code *code, uint64_t tsc);

bool ptrail_live_code_has_overwritten_file(const struct ptrail_live_code *code);
bool ptrail_live_code_has_held(const struct ptrail_live_code *code, uint64_t start, uint64_t end);
/* The newest bytes of the page at `address`. Gives false if they are not known. */
bool ptrail_live_code_read_page(const struct ptrail_live_code *code, uint64_t address,
                                uint8_t bytes[PTRAIL_CODE_PAGE_SIZE]);

/* Gives one of the builder's processes its modules and epochs. */
struct ptrail_error *ptrail_live_code_build(const struct ptrail_live_code *code, size_t process,
                                            struct ptrail_builder *builder);
void ptrail_live_code_deinit(struct ptrail_live_code *code);

#endif
