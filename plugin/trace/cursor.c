/* A cursor keeps one window, and spells out the addresses of a few of its blocks at a time. */
#include "trace/internals.h"

#include <emmintrin.h>
#include <inttypes.h>
#include <stdlib.h>

/* Few enough to stay in the first-level cache, and to make a jump cheap. */
enum {
    BATCH_ITEMS = 1024,
    WIDTH = PTRAIL_OFFSETS_SLACK + 1,
    BATCH_ROOM = BATCH_ITEMS + UINT8_MAX + WIDTH,
};

/* A block of the window, and the id of its first instruction. */
struct place {
    size_t block_index;
    uint64_t id;
};

struct cursor {
    struct ptrail_cursor shown;
    struct ptrail_thread *thread;
    struct ptrail_window *window;
    struct ptrail_window *untimed; /* replaced once time was asked for; an error's text is in it */
    struct place batch_begin, batch_end; /* equal if no batch of this window is spelt out */
    struct place last_asked;             /* in the batch, by ptrail_cursor_block() */
    uint64_t addresses[BATCH_ROOM];
};

struct ptrail_error *ptrail_cursor_create(struct ptrail_thread *thread,
                                          struct ptrail_cursor **created) {
    struct ptrail_window *window;
    PTRAIL_TRY(ptrail_window_create(thread, false, &window));
    struct cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor) {
        ptrail_window_destroy(window);
        return ptrail_out_of_memory();
    }
    cursor->thread = thread;
    cursor->window = window;
    uint64_t count = ptrail_window_item_count(window);
    cursor->shown =
        (struct ptrail_cursor){.id = (int64_t)count - 1, .stride = -1, .item_count = count};
    *created = &cursor->shown;
    return NULL;
}

void ptrail_cursor_destroy(struct ptrail_cursor *cursor) {
    if (!cursor)
        return;
    ptrail_window_destroy(((struct cursor *)cursor)->window);
    ptrail_window_destroy(((struct cursor *)cursor)->untimed);
    free(cursor);
}

uint64_t ptrail_cursor_item_count(const struct ptrail_cursor *cursor) {
    return cursor->item_count;
}

void ptrail_cursor_set_forwards(struct ptrail_cursor *cursor, bool forwards) {
    cursor->stride = forwards ? 1 : -1;
}

bool ptrail_cursor_seek(struct ptrail_cursor *cursor, int64_t offset, enum ptrail_origin origin) {
    uint64_t count = ptrail_cursor_item_count(cursor);
    int64_t base = origin == PTRAIL_FROM_START ? 0
                   : origin == PTRAIL_FROM_END ? (int64_t)count - 1
                                               : cursor->id;
    if (__builtin_add_overflow(base, offset, &cursor->id))
        cursor->id = offset < 0 ? INT64_MIN : INT64_MAX;
    return (uint64_t)cursor->id < count;
}

static void drop_batch(struct cursor *cursor) {
    cursor->shown.ready_count = 0;
    cursor->batch_begin = cursor->batch_end = (struct place){0};
}

static struct ptrail_error *load_window(struct cursor *cursor) {
    uint64_t id = (uint64_t)cursor->shown.id;
    struct ptrail_window *window = cursor->window;
    if (id >= cursor->shown.item_count)
        return ptrail_fail("the cursor stands at %" PRId64 ", outside the trace's %" PRIu64
                           " items",
                           cursor->shown.id, cursor->shown.item_count);
    if (window->first_id <= id && id < window->end_id)
        return NULL;
    drop_batch(cursor);
    return ptrail_window_load(window, ptrail_window_index_of(window, id));
}

/* The instructions between two neighbouring marks. */
struct range {
    struct place begin, end;
};

static struct range range_before(const struct ptrail_window *window, size_t mark_index) {
    struct range range = {{0, window->first_id}, {window->block_count, window->end_id}};
    if (!window->marks)
        return range;
    if (mark_index) {
        const struct ptrail_mark *mark = &window->marks[mark_index - 1];
        range.begin = (struct place){mark->block_index, mark->id + ptrail_mark_is_item(mark)};
    }
    if (mark_index < window->mark_count)
        range.end =
            (struct place){window->marks[mark_index].block_index, window->marks[mark_index].id};
    return range;
}

static uint64_t distance(uint64_t a, uint64_t b) {
    return a < b ? b - a : a - b;
}

/* Walks to the block that holds `id`, from the nearest place that is known. */
static struct place find_block(const struct cursor *cursor, struct range range, uint64_t id) {
    const struct place known[] = {range.end, cursor->batch_begin, cursor->batch_end};
    const struct ptrail_block *const *blocks = cursor->window->blocks;
    struct place place = range.begin;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(known); i++)
        if (known[i].id > range.begin.id && known[i].id <= range.end.id &&
            known[i].block_index > range.begin.block_index &&
            distance(known[i].id, id) < distance(place.id, id))
            place = known[i];
    while (place.id > id)
        place.id -= blocks[--place.block_index]->count;
    while (place.id + blocks[place.block_index]->count <= id)
        place.id += blocks[place.block_index++]->count;
    return place;
}

/* Writes WIDTH addresses whatever the block's length, which saves a branch that is hard to predict.
 * Compilers do not find this form by themselves. */
static inline void widen(uint64_t base, const uint8_t *offsets, uint64_t *addresses) {
    const __m128i zero = _mm_setzero_si128(), bases = _mm_set1_epi64x((long long)base);
    __m128i words = _mm_unpacklo_epi8(_mm_loadu_si64(offsets), zero);
    __m128i low = _mm_unpacklo_epi16(words, zero), high = _mm_unpackhi_epi16(words, zero);
    __m128i *out = (__m128i *)addresses;
    _mm_storeu_si128(out, _mm_add_epi64(bases, _mm_unpacklo_epi32(low, zero)));
    _mm_storeu_si128(out + 1, _mm_add_epi64(bases, _mm_unpackhi_epi32(low, zero)));
    _mm_storeu_si128(out + 2, _mm_add_epi64(bases, _mm_unpacklo_epi32(high, zero)));
    _mm_storeu_si128(out + 3, _mm_add_epi64(bases, _mm_unpackhi_epi32(high, zero)));
}

/* Spells out the blocks from `begin` on, and at least `wanted` instructions. */
static void fill_forwards(struct cursor *cursor, struct place begin, uint64_t wanted) {
    const struct ptrail_block *const *blocks = cursor->window->blocks, *const *block_index =
                                                                           blocks +
                                                                           begin.block_index;
    uint64_t *first = cursor->addresses, *next = first;
    while (next < first + wanted) {
        const struct ptrail_block *block = *block_index++;
        uint64_t base = block->address;
        size_t count = block->count;
        widen(base, block->offsets, next);
        for (size_t done = WIDTH; __builtin_expect(done < count, 0); done += WIDTH)
            widen(base, block->offsets + done, next + done);
        next += count;
    }
    cursor->batch_begin = begin;
    cursor->batch_end =
        (struct place){(size_t)(block_index - blocks), begin.id + (uint64_t)(next - first)};
    cursor->shown.ready_addresses = first;
}

/* The same for the blocks before `end`. What is written in excess comes from a block's head. */
static void fill_backwards(struct cursor *cursor, struct place end, uint64_t wanted) {
    const struct ptrail_block *const *blocks = cursor->window->blocks, *const *block_index =
                                                                           blocks + end.block_index;
    uint64_t *last = cursor->addresses + BATCH_ROOM, *next = last;
    while (next > last - wanted) {
        const struct ptrail_block *block = *--block_index;
        uint64_t base = block->address;
        size_t count = block->count;
        const uint8_t *after =
            (const uint8_t *)block + offsetof(struct ptrail_block, offsets) + count;
        widen(base, after - WIDTH, next - WIDTH);
        for (size_t done = WIDTH; __builtin_expect(done < count, 0); done += WIDTH)
            widen(base, after - done - WIDTH, next - done - WIDTH);
        next -= count;
    }
    cursor->batch_begin =
        (struct place){(size_t)(block_index - blocks), end.id - (uint64_t)(last - next)};
    cursor->batch_end = end;
    cursor->shown.ready_addresses = next;
}

/* Spells out a batch that holds `id` and lies ahead of the cursor. */
static void fill_batch(struct cursor *cursor, struct range range, uint64_t id) {
    struct place place = find_block(cursor, range, id);
    if (cursor->shown.stride > 0) {
        fill_forwards(cursor, place, PTRAIL_MIN(range.end.id - place.id, BATCH_ITEMS));
    } else {
        place.id += cursor->window->blocks[place.block_index++]->count;
        fill_backwards(cursor, place, PTRAIL_MIN(place.id - range.begin.id, BATCH_ITEMS));
    }
    cursor->last_asked = cursor->batch_begin;
    cursor->shown.ready_id = (int64_t)cursor->batch_begin.id;
    cursor->shown.ready_count = cursor->batch_end.id - cursor->batch_begin.id;
}

static const struct ptrail_mark *find_ptwrite(const struct ptrail_window *window, size_t first) {
    for (size_t i = first;
         i < window->mark_count && window->marks[i].block_index == window->marks[first].block_index;
         i++)
        if (window->marks[i].kind == PTRAIL_MARK_PTWRITE)
            return &window->marks[i];
    return NULL;
}

static void read_instruction(struct cursor *cursor, size_t next_mark, struct ptrail_item *item) {
    uint64_t id = (uint64_t)cursor->shown.id;
    struct range range = range_before(cursor->window, next_mark);
    fill_batch(cursor, range, id);
    *item =
        (struct ptrail_item){PTRAIL_ITEM_INSTRUCTION, PTRAIL_EVENT_COUNT,
                             .value = cursor->shown.ready_addresses[id - cursor->batch_begin.id]};
    const struct ptrail_mark *ptwrite = find_ptwrite(cursor->window, next_mark);
    if (!ptwrite || cursor->batch_end.id != range.end.id)
        return;
    /* An instruction with a payload must always come here. */
    cursor->shown.ready_count--;
    if (id + 1 == range.end.id) {
        item->payload = ptwrite->value;
        item->payload_size = ptwrite->code;
    }
}

struct ptrail_error *ptrail_cursor_read(struct ptrail_cursor *shown, struct ptrail_item *item) {
    struct cursor *cursor = (struct cursor *)shown;
    uint64_t id = (uint64_t)shown->id, ready = id - (uint64_t)shown->ready_id;
    if (ready < shown->ready_count) {
        *item = (struct ptrail_item){PTRAIL_ITEM_INSTRUCTION, PTRAIL_EVENT_COUNT,
                                     .value = shown->ready_addresses[ready]};
        return NULL;
    }
    PTRAIL_TRY(load_window(cursor));
    struct ptrail_window *window = cursor->window;
    size_t passed = PTRAIL_COUNT_UP_TO(window->marks, window->mark_count, id, id);
    const struct ptrail_mark *mark = passed ? &window->marks[passed - 1] : NULL;
    if (!mark || mark->id != id || !ptrail_mark_is_item(mark))
        read_instruction(cursor, passed, item);
    else if (mark->kind == PTRAIL_MARK_ERROR)
        *item = (struct ptrail_item){PTRAIL_ITEM_ERROR,
                                     .error = ptrail_window_error_text(window, mark)};
    else
        *item = (struct ptrail_item){PTRAIL_ITEM_EVENT, mark->kind, mark->value};
    return NULL;
}

const struct ptrail_block *ptrail_cursor_block(const struct ptrail_cursor *cursor) {
    struct cursor *whole = (struct cursor *)cursor;
    const struct ptrail_block *const *blocks = whole->window->blocks;
    struct place *place = &whole->last_asked;
    while (place->id > (uint64_t)cursor->id && place->block_index > whole->batch_begin.block_index)
        place->id -= blocks[--place->block_index]->count;
    while (place->block_index + 1 < whole->batch_end.block_index &&
           place->id + blocks[place->block_index]->count <= (uint64_t)cursor->id)
        place->id += blocks[place->block_index++]->count;
    return blocks[place->block_index];
}

const struct ptrail_space *ptrail_cursor_space(const struct ptrail_cursor *cursor) {
    return ptrail_cursor_block(cursor)->space;
}

struct ptrail_error *ptrail_cursor_time(struct ptrail_cursor *shown, bool *known,
                                        struct ptrail_time *time) {
    struct cursor *cursor = (struct cursor *)shown;
    if (!cursor->untimed) {
        struct ptrail_window *timed;
        PTRAIL_TRY(ptrail_window_create(cursor->thread, true, &timed));
        cursor->untimed = cursor->window;
        cursor->window = timed;
        drop_batch(cursor);
    }
    /* Reading leaves the cursor as a caller that read the item first expects it. */
    struct ptrail_item item;
    PTRAIL_TRY(ptrail_cursor_item(shown, &item));
    *known = ptrail_window_time(cursor->window, (uint64_t)shown->id, time);
    return NULL;
}

struct ptrail_error *ptrail_cursor_cpu(struct ptrail_cursor *shown, uint32_t *cpu) {
    struct cursor *cursor = (struct cursor *)shown;
    PTRAIL_TRY(load_window(cursor));
    *cpu = ptrail_window_cpu_at(cursor->window, (uint64_t)shown->id);
    return NULL;
}
