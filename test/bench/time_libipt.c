/* Usage: time_libipt block|instruction RECORDING
 * Times one of libipt's decoders over every thread's buffer, set up as ptxed does it, and prints
 * JSON. It only counts: nothing is stored, and reading the buffers is not timed. */
#include "base/progress.h"
#include "recording/load.h"
#include "support/check.h"
#include "support/listing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t count_by_blocks(const struct pt_config *config, struct pt_image *image) {
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    pt_blk_set_image(decoder, image);
    uint64_t count = 0;
    for (int status; (status = pt_blk_sync_forward(decoder)) != -pte_eos;)
        while (status >= 0) {
            struct pt_event event;
            struct pt_block block;
            block.ninsn = 0;
            status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof event)
                                                : pt_blk_next(decoder, &block, sizeof block);
            count += block.ninsn;
        }
    pt_blk_free_decoder(decoder);
    return count;
}

static uint64_t count_by_instructions(const struct pt_config *config, struct pt_image *image) {
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(config);
    pt_insn_set_image(decoder, image);
    uint64_t count = 0;
    for (int status; (status = pt_insn_sync_forward(decoder)) != -pte_eos;)
        while (status >= 0) {
            struct pt_event event;
            struct pt_insn instruction;
            if (status & pts_event_pending)
                status = pt_insn_event(decoder, &event, sizeof event);
            else
                count += (status = pt_insn_next(decoder, &instruction, sizeof instruction)) >= 0;
        }
    pt_insn_free_decoder(decoder);
    return count;
}

static struct pt_image *map_code(struct pt_image_section_cache *cache,
                                 const struct ptrail_process *process) {
    const struct ptrail_space *space = process->epochs.items[process->epochs.count - 1].space;
    struct pt_image *image = pt_image_alloc(NULL);
    for (const struct ptrail_mapping *mapping = ptrail_space_next(space, 0); mapping;
         mapping = ptrail_space_next(space, mapping->end)) {
        if (mapping->module->file)
            pt_image_add_cached(image, cache,
                                pt_iscache_add_file(cache, mapping->module->file, mapping->offset,
                                                    mapping->end - mapping->start, mapping->start),
                                NULL);
    }
    return image;
}

int main(int argc, char **argv) {
    if (argc != 3)
        check_abandon("usage", "time_libipt block|instruction RECORDING", __FILE__, __LINE__);
    struct ptrail_recording *recording;
    assert_ok(ptrail_recording_load(argv[2], NULL, &recording));
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    /* Without room in its cache, libipt maps a file again at each call into it. */
    pt_iscache_set_limit(cache, UINT64_MAX);
    uint64_t instructions = 0;
    double seconds = 0;
    for (size_t i = 0; i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        const struct ptrail_process *process = &recording->processes.items[thread->process_index];
        struct ptrail_data *data = thread->buffer.data;
        if (!data)
            continue;
        uint8_t *packets = malloc(data->size + 1);
        assert_ok(ptrail_data_read(data, 0, data->size, packets));
        const struct pt_config config = {sizeof config, packets, packets + data->size,
                                         .errata = libipt_errata(recording)};
        double start = ptrail_seconds();
        struct pt_image *image = map_code(cache, process);
        instructions += strcmp(argv[1], "block") ? count_by_instructions(&config, image)
                                                 : count_by_blocks(&config, image);
        seconds += ptrail_seconds() - start;
        pt_image_free(image);
        free(packets);
    }
    pt_iscache_free(cache);
    ptrail_recording_release(recording);
    printf("{\"seconds\": %.9f, \"instructions\": %" PRIu64 "}\n", seconds, instructions);
    return 0;
}
