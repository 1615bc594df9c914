#include "base/data.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct ptrail_data *ptrail_data_retain(struct ptrail_data *data) {
    if (data)
        atomic_fetch_add(&data->references, 1);
    return data;
}

void ptrail_data_release(struct ptrail_data *data) {
    if (data && atomic_fetch_sub(&data->references, 1) == 1)
        data->destroy(data);
}

struct ptrail_error *ptrail_data_read(struct ptrail_data *data, uint64_t offset, size_t size,
                                      void *out) {
    if (offset > data->size || size > data->size - offset)
        return ptrail_fail("%zu bytes at offset %" PRIu64 " lie past the end, at %" PRIu64, size,
                           offset, data->size);
    return size ? data->read(data, offset, size, out) : NULL;
}

struct memory {
    struct ptrail_data data;
    char *bytes;
};

static struct ptrail_error *read_memory(struct ptrail_data *data, uint64_t offset, size_t size,
                                        void *out) {
    memcpy(out, ((struct memory *)data)->bytes + offset, size);
    return NULL;
}

static void destroy_memory(struct ptrail_data *data) {
    free(((struct memory *)data)->bytes);
    free(data);
}

struct ptrail_error *ptrail_data_adopt(void *bytes, size_t size, struct ptrail_data **data) {
    struct memory *memory = malloc(sizeof *memory);
    if (!memory) {
        free(bytes);
        return ptrail_out_of_memory();
    }
    *memory = (struct memory){{size, 1, read_memory, destroy_memory}, bytes};
    *data = &memory->data;
    return NULL;
}

struct ptrail_error *ptrail_data_copy(const void *bytes, size_t size, struct ptrail_data **data) {
    void *copy = malloc(PTRAIL_MAX(size, 1));
    if (!copy)
        return ptrail_out_of_memory();
    if (size)
        memcpy(copy, bytes, size);
    return ptrail_data_adopt(copy, size, data);
}

struct joined {
    struct ptrail_data data;
    size_t count;
    struct placed_part {
        uint64_t start;
        struct ptrail_data_part part;
    } parts[];
};

static struct ptrail_error *read_joined(struct ptrail_data *data, uint64_t offset, size_t size,
                                        void *out) {
    const struct joined *joined = (struct joined *)data;
    size_t index = PTRAIL_COUNT_UP_TO(joined->parts, joined->count, start, offset) - 1;
    for (size_t done = 0; done < size; index++) {
        const struct placed_part *placed = &joined->parts[index];
        uint64_t skipped = offset + done - placed->start;
        size_t length = PTRAIL_MIN(size - done, placed->part.size - skipped);
        PTRAIL_TRY(ptrail_data_read(placed->part.data, placed->part.offset + skipped, length,
                                    (char *)out + done));
        done += length;
    }
    return NULL;
}

static void destroy_joined(struct ptrail_data *data) {
    struct joined *joined = (struct joined *)data;
    for (size_t i = 0; i < joined->count; i++)
        ptrail_data_release(joined->parts[i].part.data);
    free(joined);
}

struct ptrail_error *ptrail_data_join(const struct ptrail_data_part *parts, size_t count,
                                      struct ptrail_data **data) {
    struct joined *joined = malloc(sizeof *joined + count * sizeof *joined->parts);
    if (!joined)
        return ptrail_out_of_memory();
    *joined = (struct joined){{0, 1, read_joined, destroy_joined}, count};
    for (size_t i = 0; i < count; i++) {
        joined->parts[i] = (struct placed_part){joined->data.size, parts[i]};
        joined->data.size += parts[i].size;
        ptrail_data_retain(parts[i].data);
    }
    *data = &joined->data;
    return NULL;
}
