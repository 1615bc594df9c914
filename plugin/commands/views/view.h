/* What the views of a whole trace share: names formatted once, pages, threads and times. */
#ifndef PTRAIL_COMMANDS_VIEWS_VIEW_H
#define PTRAIL_COMMANDS_VIEWS_VIEW_H

#include "analysis/calls.h"
#include "commands/framework/history.h"
#include "commands/framework/page.h"
#include "commands/history/omissions.h"
#include "commands/history/question.h"
#include "commands/places/describer.h"
#include "commands/places/points.h"

/* Formatted text that lives as long as the invocation. */
struct ptrail_kept_text {
    size_t size;
    char bytes[];
};

static inline void ptrail_write_kept_text(struct ptrail_writer *out,
                                          const struct ptrail_kept_text *kept) {
    ptrail_write(out, kept->bytes, kept->size);
}

/* A function's names. One with no symbol is named by its module and address. */
struct ptrail_label {
    const char *name;
    bool may_have_changed;               /* its code, since it ran */
    const char *module;                  /* null outside all modules */
    const struct ptrail_kept_text *text; /* `name`, shortened and safe for a terminal */
    const struct ptrail_kept_text *json; /* `name`, quoted */
};

struct ptrail_view {
    struct ptrail_invocation *invocation;
    struct ptrail_history *history;
    struct ptrail_chosen_threads threads; /* all of them are traced */
    struct ptrail_omissions omissions;
    bool has_heading;        /* which tells of them */
    bool ignores_callers;    /* so it does not matter if some are presumed */
    struct ptrail_json json; /* on the invocation's output */
    struct ptrail_page page;
    struct ptrail_describer describer;
    struct ptrail_writer scratch;
    PTRAIL_ARRAY(struct ptrail_label *) labels; /* by function index */
};

/* Runs `show` with a view of `invocation`, which has no threads yet. */
struct ptrail_error *ptrail_view_run(struct ptrail_invocation *invocation, const void *options,
                                     struct ptrail_error *(*show)(struct ptrail_view *view,
                                                                  const void *options));

struct ptrail_error *ptrail_view_choose_threads(struct ptrail_view *view,
                                                struct ptrail_texts words);

struct ptrail_range_request {
    uint64_t first_id, last_id;
    bool has_last_id;
};

/* From a command's options, which all name these alike. */
#define PTRAIL_RANGE_REQUEST(options)                                                              \
    ((struct ptrail_range_request){(options)->first_id, (options)->last_id, (options)->has_last_id})

/* Checks the range against the view's threads, and sets the ids of `walk`. */
struct ptrail_error *ptrail_view_select_range(const struct ptrail_view *view,
                                              struct ptrail_range_request range,
                                              struct ptrail_walk_options *walk);

/* Whether a kept result must be made again for this selection of the view's threads. */
bool ptrail_view_asks_anew(const struct ptrail_view *view, struct ptrail_question *question,
                           const struct ptrail_selection *selection);

/* Whether times can be shown, if they are `wanted`. Warns if not. */
struct ptrail_error *ptrail_view_check_time(struct ptrail_view *view, bool wanted, bool *timed);

/* Around a page of rows: a JSON array, or a heading that names the threads and their omissions. */
void ptrail_view_begin_rows(struct ptrail_view *view);
void ptrail_view_end_rows(struct ptrail_view *view);

/* The call that holds an item of the view's first thread. */
struct ptrail_error *ptrail_view_find_call(struct ptrail_view *view, uint64_t id,
                                           struct ptrail_call_span *call);

/* Moves the text in `scratch` to where it is kept. */
struct ptrail_error *ptrail_view_keep(struct ptrail_view *view,
                                      const struct ptrail_kept_text **result);

struct ptrail_error *ptrail_view_label(struct ptrail_view *view,
                                       const struct ptrail_function *function,
                                       const struct ptrail_label **label);

/* "tail call", "signal" or "interrupt"; null for any other enum ptrail_entry. */
const char *ptrail_entry_name(uint8_t entry);

/* "a.out`main"; `module` may be null. */
void ptrail_write_qualified_name(struct ptrail_writer *out, const char *module, const char *name);

/* The members "function" and "module". */
void ptrail_view_json_label(struct ptrail_view *view, const struct ptrail_label *label);

/* The members "instructions" and, if `timed`, "timeNs", "untracedNs" and "pauses". */
void ptrail_view_json_cost(struct ptrail_view *view, struct ptrail_cost cost, bool timed);

/* Three digits and a unit, as in "~45.3 us", right-aligned; "-" for no time. */
void ptrail_write_duration(struct ptrail_writer *out, uint64_t ps, int width);

/* Indents for a depth from 0. Very deep lines state it, so that output stays linear. */
void ptrail_write_tree_indent(struct ptrail_writer *out, size_t depth);

static inline double ptrail_ps_to_ns(uint64_t ps) {
    return (double)ps / PTRAIL_PS_PER_NS;
}

#endif
