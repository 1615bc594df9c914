#include "commands/views/functions.h"

static bool holds(const struct ptrail_named_functions *functions,
                  const struct ptrail_function *function) {
    for (size_t i = 0; i < functions->count; i++)
        if (functions->items[i] == function)
            return true;
    return false;
}

static struct ptrail_error *add_function(struct ptrail_view *view, const struct ptrail_point *point,
                                         struct ptrail_named_functions *functions) {
    const struct ptrail_space *space =
        ptrail_space_of(view->invocation, point->module, point->address);
    const struct ptrail_function *function;
    if (!space)
        return NULL;
    PTRAIL_TRY((point->is_entry ? ptrail_function_called : ptrail_function_at)(
        ptrail_history_functions(view->history), space, point->address, &function));
    if (point->is_entry)
        functions->items[functions->count++] = function;
    else if (function->kind == PTRAIL_FUNCTION_STUB)
        functions->stubs[functions->stub_count++] = point->address;
    else /* GCC may inline part of a function into the rest of it. */
        functions->inlined_copies += !holds(functions, function);
    return NULL;
}

static struct ptrail_error *add_functions(struct ptrail_view *view,
                                          const struct ptrail_points *points,
                                          struct ptrail_named_functions *functions) {
    struct ptrail_arena *arena = &view->invocation->arena;
    size_t count = points->points.count;
    *functions = (struct ptrail_named_functions){
        ptrail_arena_allocate(arena, (count + 1) * sizeof *functions->items),
        .stubs = ptrail_arena_allocate(arena, (count + 1) * sizeof *functions->stubs)};
    if (!functions->items || !functions->stubs)
        return ptrail_out_of_memory();
    for (int entries = 1; entries >= 0; entries--)
        for (size_t i = 0; i < count; i++)
            if (points->points.items[i].is_entry == entries)
                PTRAIL_TRY(add_function(view, &points->points.items[i], functions));
    return NULL;
}

static struct ptrail_error *find_functions(struct ptrail_view *view, const char *name,
                                           struct ptrail_named_functions *functions) {
    struct ptrail_points points = {0};
    struct ptrail_error *error = ptrail_find_function(view->invocation, name, &points);
    if (!error)
        error = add_functions(view, &points, functions);
    ptrail_points_deinit(&points);
    return error;
}

struct ptrail_error *ptrail_view_find_called(struct ptrail_view *view, const char *name,
                                             struct ptrail_named_functions *functions) {
    PTRAIL_TRY(find_functions(view, name, functions));
    size_t copies = functions->inlined_copies;
    if (copies && !functions->count && !functions->stub_count)
        return ptrail_fail("'%s' is inlined everywhere, so it has no calls of its own; profile its "
                           "caller, or count it with `thread trace dump lines -n`",
                           name);
    if (copies)
        ptrail_invocation_warn(
            view->invocation, "'%s' is also inlined in %zu place%s, where its cost is its caller's",
            name, copies, copies == 1 ? "" : "s");
    return NULL;
}

static struct ptrail_error *is_entered(const struct ptrail_view *view,
                                       const struct ptrail_function *function, bool *entered) {
    struct ptrail_point entry = {function->address, function->module, true};
    struct ptrail_search search = {view->history,
                                   view->threads.items->traced,
                                   {&entry, 1, .forwards = true, .end_id = PTRAIL_NO_ID}};
    const struct ptrail_hit *hit = NULL;
    struct ptrail_error *error = ptrail_search_next(&search, &hit);
    *entered = hit;
    ptrail_search_deinit(&search);
    return error;
}

/* A method may be named main too. Rust's is "<crate>::main", which its runtime calls. */
static struct ptrail_error *rank_as_main(struct ptrail_view *view,
                                         const struct ptrail_function *function, int *rank) {
    const struct ptrail_label *label;
    PTRAIL_TRY(ptrail_view_label(view, function, &label));
    const char *scope_end = strstr(label->name, "::");
    *rank = !scope_end ? 1 : strcmp(scope_end, "::main") ? 0 : 2;
    return NULL;
}

static struct ptrail_error *find_entered(struct ptrail_view *view, const char *name,
                                         const struct ptrail_function **best) {
    struct ptrail_named_functions functions = {0};
    struct ptrail_error *error = find_functions(view, name, &functions);
    if (error == ptrail_out_of_memory())
        return error;
    ptrail_error_destroy(error);
    int best_rank = 0;
    for (size_t i = 0; i < functions.count; i++) {
        int rank;
        bool entered = false;
        PTRAIL_TRY(rank_as_main(view, functions.items[i], &rank));
        if (rank > best_rank)
            PTRAIL_TRY(is_entered(view, functions.items[i], &entered));
        *best = entered ? functions.items[i] : *best;
        best_rank = entered ? rank : best_rank;
    }
    return NULL;
}

struct ptrail_error *ptrail_view_find_main(struct ptrail_view *view,
                                           const struct ptrail_function **main_function) {
    /* The second is Go's. The third is as near as a stripped program comes. */
    static const char *const names[] = {"main", "main.main", "__libc_start_main"};
    *main_function = NULL;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(names) && !*main_function; i++)
        PTRAIL_TRY(find_entered(view, names[i], main_function));
    return NULL;
}
