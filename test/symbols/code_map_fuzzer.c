/* Symbol tables, unwind entries and exception tables. */
#include "support/fuzz/fuzz.h"

#include "support/check.h"
#include "symbols/code_map.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/auxv.h>

void fuzz_prepare(void) {
    /* No base or types; then one call site, at 0 for 8 bytes, with a landing pad at 16. */
    static const uint8_t call_sites[] = {0xff, 0xff, 0x01, 4, 0, 8, 16, 0};
    fuzz_add_seed(call_sites, sizeof call_sites);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the vdso is a small, real library */
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (vdso)
        fuzz_add_seed(vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr));
}

static void read_as_file(const uint8_t *bytes, size_t size) {
    struct ptrail_data *file;
    struct ptrail_code_map map = {0};
    assert_ok(ptrail_data_copy(bytes, size, &file));
    assert_ok(ptrail_code_map_read(&map, file, NULL));
    for (size_t i = 0; i < map.extents.count; i++) {
        const struct ptrail_extent *extent = &map.extents.items[i];
        if (extent->start < extent->end && ptrail_code_map_find(&map, extent->start) != extent)
            abort();
        ptrail_code_map_landing_pad(&map, extent, extent->start, false);
    }
    ptrail_code_map_deinit(&map);
    ptrail_data_release(file);
}

static void read_as_exception_table(const uint8_t *bytes, size_t size) {
    struct ptrail_code_map map = {.exception_tables = {0x2000, size, (uint8_t *)bytes}};
    struct ptrail_extent extent = {0x1000, 0x1100, .exception_table = 0x2000};
    uint64_t pad = ptrail_code_map_landing_pad(&map, &extent, 0x1004, false);
    if (pad && ptrail_code_map_landing_pad(&map, &extent, pad, true) != pad)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    read_as_file(bytes, size);
    read_as_exception_table(bytes, size);
    return 0;
}
