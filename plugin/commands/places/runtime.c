#include "commands/places/runtime.h"

#include "commands/framework/history.h"
#include "navigate/backtrace.h"
#include "symbols/names.h"

#include <stdlib.h>

enum { MOST_CALLERS = 64 };

static bool begins_with_any(const char *text, const char *const *prefixes) {
    for (; text && *prefixes; prefixes++)
        if (!strncmp(text, *prefixes, strlen(*prefixes)))
            return true;
    return false;
}

bool ptrail_is_runtime(const struct ptrail_place *place, const struct ptrail_scope *scope) {
    static const char *const modules[] = {"libc.so",   "libc-",       "libstdc++.so", "libc++.so",
                                          "libc++abi", "libgcc_s.so", "libunwind.so", "libstd-",
                                          "ld-linux",  NULL};
    static const char *const names[] = {
        "std::",   "__gnu_cxx::", "__cxa_",     "__cxxabiv1::",      "_Unwind_",       "core::",
        "alloc::", "__rust",      "rust_panic", "rust_begin_unwind", "panic_unwind::", NULL};
    if (begins_with_any(place->module, modules))
        return true;
    /* A program may well have a namespace "core", so a source file settles it. */
    if (scope->file)
        return strstr(scope->file, "/include/c++/") || strstr(scope->file, "/libstdc++-v3/") ||
               strstr(scope->file, "/libgcc/") || strstr(scope->file, "/rustc/") ||
               !strncmp(scope->file, "library/", strlen("library/"));
    const char *name = scope->name ? ptrail_name_without_result(scope->name) : "";
    return begins_with_any(name + (*name == '<'), names);
}

static struct ptrail_error *search_frames(struct ptrail_describer *describer,
                                          const struct ptrail_backtrace *backtrace,
                                          struct ptrail_frame_scope *found) {
    for (size_t i = 1; i < backtrace->frames.count; i++) {
        const struct ptrail_backtrace_frame *frame = &backtrace->frames.items[i];
        const struct ptrail_place *place;
        if (!frame->address || frame->is_presumed || frame->follows_unknown)
            break;
        PTRAIL_TRY(ptrail_describe(describer, frame->space, frame->address, &place));
        for (unsigned level = place->scope_count; level--;)
            if (!ptrail_is_runtime(place, &place->scopes[level])) {
                *found = (struct ptrail_frame_scope){place, &place->scopes[level], frame->address};
                return NULL;
            }
    }
    return NULL;
}

struct ptrail_error *ptrail_find_own_caller(struct ptrail_describer *describer,
                                            struct ptrail_thread *thread, uint64_t id,
                                            struct ptrail_frame_scope *found) {
    struct ptrail_history *history;
    struct ptrail_backtrace backtrace = {0};
    PTRAIL_TRY(ptrail_invocation_history(describer->invocation, &history));
    struct ptrail_error *error = ptrail_backtrace(history, thread, id, MOST_CALLERS, &backtrace);
    if (!error)
        error = search_frames(describer, &backtrace, found);
    free(backtrace.frames.items);
    return error;
}
