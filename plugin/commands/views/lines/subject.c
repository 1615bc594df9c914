#include "commands/views/lines/subject.h"

#include "commands/host/lines.h"
#include "commands/places/runtime.h"
#include "navigate/backtrace.h"
#include "symbols/names.h"

#include <stdlib.h>

enum { MOST_CALLERS = 100 };

static const char ADVICE[] = "build it with -g, or supply its symbols with `target symbols add`";

static const struct ptrail_source_function *choose_named(void *name,
                                                         const struct ptrail_line_table *table,
                                                         const struct ptrail_point *point,
                                                         uint64_t address) {
    return ptrail_line_table_function(table, address, point->is_entry ? NULL : name);
}

struct ptrail_error *ptrail_follow_named(struct ptrail_followed_lines *lines,
                                         struct ptrail_view *view, const char *name) {
    struct ptrail_points points = {0};
    struct ptrail_error *error = ptrail_find_function(view->invocation, name, &points);
    if (!error)
        error =
            ptrail_follow_lines(lines, &view->describer, points.points.items, points.points.count,
                                (struct ptrail_function_chooser){choose_named, (void *)name});
    ptrail_points_deinit(&points);
    return error || lines->tracker.functions
               ? error
               : ptrail_fail("'%s' has no line information; %s", name, ADVICE);
}

enum merit { NO_MERIT, HAS_LINE, IS_PROGRAMS_OWN, HAS_SOURCE, IS_SELECTED };

struct standpoint {
    struct ptrail_scope scope;
    struct ptrail_point point;
    enum merit merit;
};

static struct ptrail_error *consider(struct ptrail_invocation *invocation,
                                     const struct ptrail_place *place,
                                     const struct ptrail_scope *scope, struct ptrail_point point,
                                     struct standpoint *best) {
    const char *text = NULL;
    if (best->merit == HAS_SOURCE || !ptrail_scope_has_line(scope))
        return NULL;
    PTRAIL_TRY(invocation->host->lines->read_source(invocation->context, scope->file, scope->line,
                                                    1, &invocation->arena, &text));
    enum merit merit = text                              ? HAS_SOURCE
                       : ptrail_is_runtime(place, scope) ? HAS_LINE
                                                         : IS_PROGRAMS_OWN;
    if (merit > best->merit)
        *best = (struct standpoint){*scope, point, merit};
    return NULL;
}

static struct ptrail_error *consider_selected(struct ptrail_invocation *invocation,
                                              struct standpoint *best) {
    struct ptrail_scope *scope = &best->scope;
    PTRAIL_TRY(invocation->host->lines->find_selected_caller(
        invocation->context, &invocation->arena, &best->point.address, scope));
    const struct ptrail_mapping *mapping =
        ptrail_space_find(ptrail_current_space(invocation), best->point.address);
    if (!scope->file || !mapping)
        return NULL;
    best->point.module = mapping->module;
    best->merit = IS_SELECTED;
    return scope->name && !(scope->name = ptrail_name_finish_rust(&invocation->arena, scope->name))
               ? ptrail_out_of_memory()
               : NULL;
}

static struct ptrail_error *find_standpoint(struct ptrail_view *view,
                                            struct ptrail_backtrace *backtrace,
                                            struct standpoint *best) {
    struct ptrail_chosen_threads current;
    struct ptrail_position position;
    PTRAIL_TRY(ptrail_choose_threads(view->invocation, (struct ptrail_texts){0}, &current));
    struct ptrail_thread *thread = view->threads.items->traced;
    if (view->threads.all && current.items->traced)
        thread = current.items->traced;
    if (thread == current.items->traced)
        PTRAIL_TRY(consider_selected(view->invocation, best));
    PTRAIL_TRY(ptrail_invocation_position(view->invocation, thread, false, 0, &position));
    /* At the end of a trace, the thread stands at the instruction that did not run. */
    uint64_t last_id;
    PTRAIL_TRY(ptrail_instruction_near(thread, PTRAIL_NO_ID, &last_id));
    PTRAIL_TRY(ptrail_backtrace(view->history, thread,
                                position.id == last_id ? PTRAIL_NO_ID : position.id, MOST_CALLERS,
                                backtrace));
    for (size_t i = 0; i < backtrace->frames.count && best->merit < HAS_SOURCE; i++) {
        const struct ptrail_backtrace_frame *frame = &backtrace->frames.items[i];
        const struct ptrail_place *place;
        if (!frame->address)
            continue;
        PTRAIL_TRY(ptrail_describe(&view->describer, frame->space, frame->address, &place));
        unsigned hidden = i ? 0 : PTRAIL_MIN(position.hidden_inlines, place->scope_count - 1);
        for (unsigned level = place->scope_count - hidden; level--;)
            PTRAIL_TRY(consider(view->invocation, place, &place->scopes[level],
                                (struct ptrail_point){frame->address, frame->function->module},
                                best));
    }
    return NULL;
}

/* The function's name leads to its other copies, if the debugger can look it up. */
static struct ptrail_error *follow_copies(struct ptrail_followed_lines *lines,
                                          struct ptrail_view *view, struct standpoint *standpoint,
                                          struct ptrail_points *points) {
    const char *name = standpoint->scope.name;
    struct ptrail_source_line line = {standpoint->scope.file, standpoint->scope.line};
    struct ptrail_error *error = name ? ptrail_find_function(view->invocation, name, points) : NULL;
    if (error == ptrail_out_of_memory())
        return error;
    ptrail_error_destroy(error);
    if (!PTRAIL_PUSH(&points->points, standpoint->point))
        return ptrail_out_of_memory();
    return ptrail_follow_lines(lines, &view->describer, points->points.items, points->points.count,
                               ptrail_choose_by_line(&line));
}

struct ptrail_error *ptrail_follow_position(struct ptrail_followed_lines *lines,
                                            struct ptrail_view *view, struct ptrail_scope *scope) {
    struct ptrail_backtrace backtrace = {0};
    struct ptrail_points points = {0};
    struct standpoint standpoint = {0};
    struct ptrail_error *error = find_standpoint(view, &backtrace, &standpoint);
    if (!error && standpoint.scope.file)
        error = follow_copies(lines, view, &standpoint, &points);
    free(backtrace.frames.items);
    ptrail_points_deinit(&points);
    *scope = standpoint.scope;
    return error || lines->tracker.functions
               ? error
               : ptrail_fail("the code at the position has no line information; %s, or name "
                             "another function with -n",
                             ADVICE);
}
