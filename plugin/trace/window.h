/* A thread's items a block of code at a time, for passes that must do no work per instruction.
 *
 * A thread is a row of windows, each of about one PSB block or less and none of them empty. Loading
 * one decodes it again. In a window, the marks whose `block_index` is n come before block n, and
 * those whose `block_index` equals `block_count` come last. A window that is made for runs has
 * those in place of blocks, and `block_index` then counts runs. */
#ifndef PTRAIL_TRACE_WINDOW_H
#define PTRAIL_TRACE_WINDOW_H

#include "decode/path.h"

struct ptrail_window {
    size_t index;
    uint64_t first_id, end_id;
    const struct ptrail_block *const *blocks;
    size_t block_count;
    const uint32_t *runs;
    size_t run_count;
    const struct ptrail_run *const *run_table; /* for ptrail_window_run() */
    const struct ptrail_mark *marks;
    size_t mark_count;
    uint32_t cpu; /* as of its last item, or PTRAIL_NO_CPU */
};

/* Decodes the thread if need be, and retains its trace. The window holds nothing yet. A `timed`
 * one decodes a little more slowly and answers ptrail_window_time(). */
struct ptrail_error *ptrail_window_create(struct ptrail_thread *thread, bool timed,
                                          struct ptrail_window **created);
struct ptrail_error *ptrail_window_create_for_runs(struct ptrail_thread *thread, bool timed,
                                                   struct ptrail_window **created);
void ptrail_window_destroy(struct ptrail_window *window);

/* Its blocks stay valid as long as the number does; scan.h says how long that is. */
static inline struct ptrail_run ptrail_window_run(const struct ptrail_window *window,
                                                  uint32_t number) {
    return (*window->run_table)[number];
}

/* These three describe the whole thread. `id` is below the item count. */
uint64_t ptrail_window_item_count(const struct ptrail_window *window);
size_t ptrail_window_count(const struct ptrail_window *window);
size_t ptrail_window_index_of(const struct ptrail_window *window, uint64_t id);

/* Blocks and marks stay valid until this window's next load. */
struct ptrail_error *ptrail_window_load(struct ptrail_window *window, size_t index);

/* The time of an item in the loaded window, or false if it has none. Ascending ids are fastest.
 * Time that passes while tracing is off lies between the event and the next instruction. */
bool ptrail_window_time(struct ptrail_window *window, uint64_t id, struct ptrail_time *time);

/* A TSC on the scale of ptrail_window_time(), for a window whose items have times. */
double ptrail_window_ns_at(const struct ptrail_window *window, uint64_t tsc);

/* The text of an error mark of the loaded window. It lives until the next call. */
const char *ptrail_window_error_text(struct ptrail_window *window, const struct ptrail_mark *mark);

#endif
