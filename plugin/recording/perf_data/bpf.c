/* The machine code of BPF programs, which perf asks the kernel for and keeps in its header.
 *
 * Each is the kernel's bpf_prog_info and then its arrays, whose pointers have become offsets. */
#include "recording/perf_data/perf_data.h"

#include "base/text/text.h"
#include "recording/limits.h"

#include <linux/bpf.h>

static struct ptrail_reader array_at(struct ptrail_reader arrays, uint64_t offset, uint64_t size) {
    ptrail_read_part(&arrays, offset);
    return ptrail_read_part(&arrays, size);
}

/* A function's KSYMBOL record has a name that begins with its tag, which is a hash of its code. */
static uint64_t key_of(uint64_t address, const char *tag) {
    char digits[2 * BPF_TAG_SIZE + 1] = "";
    return ptrail_text_hash(address, memcpy(digits, tag, strnlen(tag, sizeof digits - 1)));
}

static struct ptrail_error *keep_function(struct ptrail_perf *perf, uint64_t address,
                                          struct ptrail_reader tag, struct ptrail_reader code) {
    char digits[2 * BPF_TAG_SIZE + 1];
    ptrail_text_hex(tag.next, tag.left, digits);
    if (perf->bpf_functions.count >= PTRAIL_MAX_MODULES)
        return ptrail_fail("it has more than %d BPF functions", PTRAIL_MAX_MODULES);
    struct ptrail_data *kept;
    uint64_t key = key_of(address, digits);
    if (ptrail_map_get(&perf->bpf_functions, key))
        return NULL;
    PTRAIL_TRY(ptrail_data_copy(code.next, code.left, &kept));
    if (ptrail_map_put(&perf->bpf_functions, key, kept))
        return NULL;
    ptrail_data_release(kept);
    return ptrail_out_of_memory();
}

static struct ptrail_error *gather_program(struct ptrail_perf *perf,
                                           const struct bpf_prog_info *info,
                                           struct ptrail_reader arrays) {
    uint64_t count = info->nr_jited_ksyms;
    struct ptrail_reader code = array_at(arrays, info->jited_prog_insns, info->jited_prog_len),
                         addresses = array_at(arrays, info->jited_ksyms, count * sizeof(uint64_t)),
                         sizes = array_at(arrays, info->jited_func_lens, count * sizeof(uint32_t)),
                         tags = array_at(arrays, info->prog_tags, count * BPF_TAG_SIZE);
    while (addresses.left && sizes.left && tags.left) {
        struct ptrail_reader function = ptrail_read_part(&code, ptrail_read_u32(&sizes));
        if (!function.left)
            break;
        PTRAIL_TRY(keep_function(perf, ptrail_read_u64(&addresses),
                                 ptrail_read_part(&tags, BPF_TAG_SIZE), function));
    }
    return NULL;
}

struct ptrail_error *ptrail_perf_gather_bpf(struct ptrail_perf *perf, struct ptrail_reader body) {
    for (uint32_t count = ptrail_read_u32(&body); count && !body.overran; count--) {
        uint32_t info_size = ptrail_read_u32(&body), arrays_size = ptrail_read_u32(&body);
        ptrail_read_u64(&body); /* which arrays there are; the others have no items */
        struct ptrail_reader fields = ptrail_read_part(&body, info_size);
        struct bpf_prog_info info = {0};
        memcpy(&info, fields.next, PTRAIL_MIN(fields.left, sizeof info));
        PTRAIL_TRY(gather_program(perf, &info, ptrail_read_part(&body, arrays_size)));
    }
    return NULL;
}

struct ptrail_data *ptrail_perf_find_bpf(const struct ptrail_perf *perf,
                                         const struct ptrail_perf_kernel_change *symbol) {
    static const char prefix[] = "bpf_prog_";
    if (strncmp(symbol->name, prefix, sizeof prefix - 1) != 0)
        return NULL;
    struct ptrail_data *code = ptrail_map_get(
        &perf->bpf_functions, key_of(symbol->start, symbol->name + sizeof prefix - 1));
    return code && code->size == symbol->size ? code : NULL;
}
