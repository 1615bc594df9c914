/* Usage: bundle_to_perf_data BUNDLE FILE. Writes a per-thread bundle as perf would have. */
#include "support/check.h"
#include "support/sample_recording.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PART_BYTES = 1 << 20 }; /* a quarter of perf's usual ring, at which it is woken */

static void add_code(struct sample_perf *perf, const struct ptrail_clock *clock,
                     const struct ptrail_epoch *epoch) {
    const struct ptrail_space *space = epoch->space;
    perf->ns = epoch->from_tsc ? ptrail_clock_to_ns(clock, epoch->from_tsc) : 0;
    for (const struct ptrail_mapping *mapping = ptrail_space_next(space, 0); mapping;
         mapping = ptrail_space_next(space, mapping->end)) {
        const struct ptrail_module *module = mapping->module;
        if (!module->data)
            continue;
        sample_perf_map(perf, module->file, mapping->start, mapping->end - mapping->start,
                        mapping->offset);
        if (module->uuid)
            sample_perf_build_id(perf, module->file, module->uuid);
    }
}

/* Parts end before a PSB, since perf itself stumbles on some packets that are cut in two. */
static void add_trace(struct sample_perf *perf, struct ptrail_data *data) {
    static const char psb[] = "\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82";
    static uint8_t part[2 * PART_BYTES];
    size_t size = 0;
    for (uint64_t offset = 0; data && offset < data->size; offset += size) {
        size = PTRAIL_MIN(data->size - offset, sizeof part);
        assert_ok(ptrail_data_read(data, offset, size, part));
        const uint8_t *end = memmem(part + size / 2, size / 2, psb, sizeof psb - 1);
        if (end && size == sizeof part)
            size = (size_t)(end - part);
        sample_perf_report(perf, offset, size, false);
        sample_perf_trace(perf, offset, part, size);
    }
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: bundle_to_perf_data BUNDLE FILE\n", stderr);
        return EXIT_FAILURE;
    }
    struct ptrail_recording *recording = load_recording(argv[1], NULL);
    assert_true(recording->kind == PTRAIL_PER_THREAD && recording->processes.count == 1);
    const struct ptrail_process *process = &recording->processes.items[0];
    struct sample_perf perf = {.lacks_tsc = !recording->clock.has_conversion,
                               .lacks_times = process->epochs.count == 1,
                               .clock = recording->clock,
                               .pid = (uint32_t)process->pid,
                               .tid = (uint32_t)process->pid};
    for (size_t i = 0; i < process->epochs.count; i++)
        add_code(&perf, &recording->clock, &process->epochs.items[i]);
    for (size_t i = 0; i < recording->threads.count; i++) {
        perf.tid = (uint32_t)recording->threads.items[i].tid;
        sample_perf_name(&perf, "workload", false);
        add_trace(&perf, recording->threads.items[i].buffer.data);
    }
    sample_perf_write(&perf, argv[2]);
    ptrail_recording_release(recording);
    return EXIT_SUCCESS;
}
