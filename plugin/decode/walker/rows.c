#include "decode/walker/rows.h"

#define TWICE(...) __VA_ARGS__, __VA_ARGS__
#define EIGHT_TIMES(count) TWICE(TWICE(TWICE(count)))

const uint8_t ptrail_outcome_counts[128] = {TWICE(0),
                                            TWICE(1),
                                            TWICE(TWICE(2)),
                                            EIGHT_TIMES(3),
                                            TWICE(EIGHT_TIMES(4)),
                                            TWICE(TWICE(EIGHT_TIMES(5))),
                                            TWICE(TWICE(TWICE(EIGHT_TIMES(6))))};

static struct ptrail_timer *timer_to_change(struct ptrail_row_reader *reader,
                                            const uint8_t *start) {
    struct ptrail_timer *timer = &reader->walker->reader.position.timer;
    if (reader->saved.row_start != start)
        reader->saved = (struct ptrail_saved_timer){start, *timer};
    return timer;
}

bool ptrail_row_take_mtc(struct ptrail_row_reader *reader, const uint8_t *start, uint8_t payload) {
    struct ptrail_timer *timer = timer_to_change(reader, start), later = *timer;
    ptrail_timer_take_mtc(&later, payload);
    if (later.now.coarse_tsc >= reader->walker->flow.owner.until_tsc)
        return false;
    *timer = later;
    return true;
}

void ptrail_row_take_cycles(struct ptrail_row_reader *reader, const uint8_t *start,
                            uint64_t cycles) {
    ptrail_timer_take_cycles(timer_to_change(reader, start), cycles);
}
