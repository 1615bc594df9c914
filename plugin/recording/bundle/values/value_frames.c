#include "recording/bundle/values/value_frames.h"

#include "base/array.h"
#include "base/pool.h"

#include <stdlib.h>
#include <zstd.h>

enum { LEVEL = 1 };

static uint64_t count_frames(uint64_t size, size_t frame_size) {
    return size / frame_size + (size % frame_size != 0);
}

struct packer {
    struct ptrail_data *data;
    size_t frame_size;
    struct ptrail_data_part *parts; /* the table, then each frame */
    struct {
        ZSTD_CCtx *context;
        uint8_t *bytes;
    } workers[PTRAIL_MAX_WORKERS];
};

static struct ptrail_error *pack_frame(void *context, size_t job, unsigned worker,
                                       const struct ptrail_progress *progress) {
    (void)progress;
    struct packer *packer = context;
    ZSTD_CCtx **compressor = &packer->workers[worker].context;
    uint8_t **bytes = &packer->workers[worker].bytes;
    size_t room = ZSTD_compressBound(packer->frame_size);
    if (!*compressor &&
        (!(*bytes = malloc(packer->frame_size + room)) || !(*compressor = ZSTD_createCCtx())))
        return ptrail_out_of_memory();
    uint64_t offset = job * packer->frame_size;
    size_t size = PTRAIL_MIN(packer->frame_size, packer->data->size - offset);
    PTRAIL_TRY(ptrail_data_read(packer->data, offset, size, *bytes + room));
    ZSTD_CCtx_setParameter(*compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(*compressor, ZSTD_c_checksumFlag, 1);
    size = ZSTD_compress2(*compressor, *bytes, room, *bytes + room, size);
    if (ZSTD_isError(size))
        return ptrail_fail("cannot compress the values: %s", ZSTD_getErrorName(size));
    packer->parts[1 + job].size = size;
    return ptrail_data_copy(*bytes, size, &packer->parts[1 + job].data);
}

static struct ptrail_error *write_table(struct packer *packer, size_t count) {
    size_t size = sizeof(uint64_t) + count * sizeof(uint32_t);
    uint32_t *table = malloc(size);
    if (!table)
        return ptrail_out_of_memory();
    memcpy(table, &packer->data->size, sizeof(uint64_t));
    for (size_t i = 0; i < count; i++)
        table[sizeof(uint64_t) / sizeof *table + i] = (uint32_t)packer->parts[1 + i].size;
    packer->parts[0].size = size;
    return ptrail_data_adopt(table, size, &packer->parts[0].data);
}

struct ptrail_error *ptrail_frames_pack(struct ptrail_data *data, size_t frame_size,
                                        const struct ptrail_progress *progress,
                                        struct ptrail_data **packed) {
    size_t count = count_frames(data->size, frame_size);
    struct packer packer = {data, frame_size, calloc(1 + count, sizeof *packer.parts)};
    if (!packer.parts)
        return ptrail_out_of_memory();
    const struct ptrail_jobs jobs = {count, pack_frame, &packer, "Compressing values"};
    struct ptrail_error *error = ptrail_jobs_run(&jobs, ptrail_core_count(), progress);
    if (!error && !(error = write_table(&packer, count)))
        error = ptrail_data_join(packer.parts, 1 + count, packed);
    for (size_t i = 0; i < PTRAIL_MAX_WORKERS; i++) {
        ZSTD_freeCCtx(packer.workers[i].context);
        free(packer.workers[i].bytes);
    }
    for (size_t i = 0; i <= count; i++)
        ptrail_data_release(packer.parts[i].data);
    free(packer.parts);
    return error;
}

struct frames {
    struct ptrail_data data;
    struct ptrail_data *file;
    size_t frame_size;
    uint64_t offsets[]; /* in the file: of each frame, then of their end */
};

static struct ptrail_error *fail_damaged(void) {
    return ptrail_fail("the file of values is damaged");
}

static struct ptrail_error *unpack_frame(const struct frames *frames, uint64_t index, size_t size,
                                         void *out) {
    size_t stored_size = frames->offsets[index + 1] - frames->offsets[index];
    void *stored = malloc(stored_size);
    if (!stored)
        return ptrail_out_of_memory();
    struct ptrail_error *error =
        ptrail_data_read(frames->file, frames->offsets[index], stored_size, stored);
    if (!error && ZSTD_decompress(out, size, stored, stored_size) != size)
        error = fail_damaged();
    free(stored);
    return error;
}

static struct ptrail_error *read_frames(struct ptrail_data *data, uint64_t offset, size_t size,
                                        void *out) {
    const struct frames *frames = (const struct frames *)data;
    struct ptrail_error *error = NULL;
    uint8_t *whole = NULL;
    for (size_t done = 0, part; !error && done < size; done += part) {
        uint64_t index = (offset + done) / frames->frame_size;
        size_t skipped = (offset + done) % frames->frame_size;
        size_t length = PTRAIL_MIN(frames->frame_size, data->size - index * frames->frame_size);
        part = PTRAIL_MIN(size - done, length - skipped);
        if (part == length)
            error = unpack_frame(frames, index, length, (uint8_t *)out + done);
        else if (!whole && !(whole = malloc(frames->frame_size)))
            error = ptrail_out_of_memory();
        else if (!(error = unpack_frame(frames, index, length, whole)))
            memcpy((uint8_t *)out + done, whole + skipped, part);
    }
    free(whole);
    return error;
}

static void destroy_frames(struct ptrail_data *data) {
    ptrail_data_release(((struct frames *)data)->file);
    free(data);
}

static struct ptrail_error *read_table(struct frames *frames, uint64_t offset, uint64_t count) {
    uint32_t *sizes = malloc(count * sizeof *sizes + 1);
    if (!sizes)
        return ptrail_out_of_memory();
    struct ptrail_error *error =
        ptrail_data_read(frames->file, offset, count * sizeof *sizes, sizes);
    frames->offsets[0] = offset + count * sizeof *sizes;
    for (uint64_t i = 0; !error && i < count; i++) {
        frames->offsets[i + 1] = frames->offsets[i] + sizes[i];
        if (!sizes[i] || sizes[i] > ZSTD_compressBound(frames->frame_size) ||
            frames->offsets[i + 1] > frames->file->size)
            error = fail_damaged();
    }
    free(sizes);
    return error;
}

struct ptrail_error *ptrail_frames_open(struct ptrail_data *file, uint64_t *offset,
                                        size_t frame_size, struct ptrail_data **data) {
    uint64_t size;
    if (file->size - *offset < sizeof size)
        return fail_damaged();
    PTRAIL_TRY(ptrail_data_read(file, *offset, sizeof size, &size));
    uint64_t table = *offset + sizeof size, count = count_frames(size, frame_size);
    if (count > (file->size - table) / sizeof(uint32_t))
        return fail_damaged();
    struct frames *frames = malloc(sizeof *frames + (count + 1) * sizeof *frames->offsets);
    if (!frames)
        return ptrail_out_of_memory();
    *frames = (struct frames){
        {size, 1, read_frames, destroy_frames}, ptrail_data_retain(file), frame_size};
    struct ptrail_error *error = read_table(frames, table, count);
    if (error) {
        destroy_frames(&frames->data);
        return error;
    }
    *offset = frames->offsets[count];
    *data = &frames->data;
    return NULL;
}
