#include "decode/path.h"

#include <stdlib.h>
#include <string.h>

void ptrail_path_clear(struct ptrail_path *path) {
    path->item_count = 0;
    path->has_ticked = path->ends_in_gap = false;
    path->runs.count = path->marks.count = path->anchors.count = path->cuts.count = 0;
    memset(path->time_failures, 0, sizeof path->time_failures);
}

size_t ptrail_path_bytes(const struct ptrail_path *path) {
    return PTRAIL_BYTES(&path->runs) + PTRAIL_BYTES(&path->marks) + PTRAIL_BYTES(&path->anchors) +
           PTRAIL_BYTES(&path->cuts);
}

void ptrail_path_deinit(struct ptrail_path *path) {
    free(path->runs.items);
    free(path->marks.items);
    free(path->anchors.items);
    free(path->cuts.items);
    *path = (struct ptrail_path){0};
}
