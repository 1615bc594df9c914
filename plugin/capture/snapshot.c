/* Making a recording of what a capture holds. */
#include "capture/state.h"
#include "recording/symbol_files.h"

#define TRIPLE "x86_64-unknown-linux-gnu"

static struct ptrail_error *build_threads(const struct ptrail_capture *capture,
                                          const struct ptrail_inferior *inferior,
                                          struct ptrail_builder *builder, size_t process) {
    for (size_t i = 0; i < capture->threads.count; i++) {
        const struct known_thread *known = &capture->threads.items[i];
        struct ptrail_recorded_thread *thread;
        PTRAIL_TRY(ptrail_builder_add_thread(builder, process, known->tid, NULL, NULL, &thread));
        if (known->tracing)
            thread->buffer.coverage = coverage_from_start(known);
        if (!inferior->is_alive)
            thread->ending.kind = PTRAIL_ENDING_EXITED;
        for (size_t k = 0; inferior->endings && k < inferior->tid_count; k++)
            if (inferior->tids[k] == known->tid)
                PTRAIL_TRY(
                    ptrail_builder_set_ending(builder, &thread->ending, inferior->endings[k]));
    }
    return ptrail_exited_threads_build(&capture->exited, builder, process);
}

static struct ptrail_error *build(struct ptrail_capture *capture,
                                  const struct ptrail_inferior *inferior,
                                  struct ptrail_builder *builder) {
    const struct ptrail_recorder_methods *methods = capture->methods;
    size_t process;
    builder->recording->hides_time = !capture->shows_time;
    for (size_t i = 0; i < capture->filters.count; i++)
        PTRAIL_TRY(ptrail_builder_add_filter(builder, capture->filters.items[i]));
    PTRAIL_TRY(ptrail_builder_add_process(builder, inferior->pid, TRIPLE, &process));
    PTRAIL_TRY(build_threads(capture, inferior, builder, process));
    PTRAIL_TRY(methods->add_code ? methods->add_code(capture->recorder, builder)
                                 : ptrail_live_code_build(&capture->code, process, builder));
    for (size_t i = 0; capture->began_at && i < builder->recording->processes.count; i++)
        PTRAIL_TRY(ptrail_perf_map_apply(builder, i, capture->began_at));
    if (capture->refusal)
        PTRAIL_TRY(ptrail_builder_warn(builder, "%s", ptrail_error_message(capture->refusal)));
    ptrail_error_destroy(ptrail_capture_take_refusal(capture));
    return methods->collect(capture->recorder, builder->recording);
}

struct ptrail_error *ptrail_capture_snapshot(struct ptrail_capture *capture,
                                             const struct ptrail_inferior *inferior,
                                             struct ptrail_recording **recording) {
    struct ptrail_builder builder;
    struct ptrail_error *error = ptrail_builder_init(&builder);
    if (!error)
        error = build(capture, inferior, &builder);
    if (!error)
        error = ptrail_builder_finish(&builder, recording);
    ptrail_builder_deinit(&builder);
    return error;
}
