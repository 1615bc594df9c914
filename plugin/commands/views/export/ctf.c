#include "analysis/timeline.h"
#include "base/text/text.h"
#include "commands/views/export/export.h"
#include "trace/trace.h"

#include <inttypes.h>

/* Viewers run in a browser, and slow down badly beyond this many. */
enum { COMFORTABLE_SLICES = 1000000 };

struct exporter {
    struct ptrail_view *view;
    const struct ptrail_export_ctf_options *options;
    struct ptrail_cost least;
    const struct ptrail_kept_text *track; /* the members "pid" and "tid" */
    uint64_t events, slices;
};

static bool parse_least(const char *text, struct ptrail_cost *least) {
    static const struct {
        const char *name;
        double ps;
    } units[] = {{"ns", 1e3}, {"us", 1e6}, {"\xc2\xb5s", 1e6}, {"ms", 1e9}, {"s", 1e12}};
    double value = 0, scale = 1;
    const char *next = text;
    for (; *next >= '0' && *next <= '9'; next++)
        value = value * 10 + (*next - '0');
    if (next == text || value > 1e18)
        return false;
    if (!*next) {
        least->instructions = (uint64_t)value;
        return true;
    }
    if (*next == '.')
        for (next++; *next >= '0' && *next <= '9'; next++)
            value += (scale /= 10) * (*next - '0');
    for (size_t i = 0; i < PTRAIL_COUNT_OF(units); i++)
        if (!strcmp(next + (*next == ' '), units[i].name) && value * units[i].ps < 1e19) {
            least->ps = (uint64_t)(value * units[i].ps + 0.5);
            return true;
        }
    return false;
}

static void write_microseconds(struct ptrail_writer *out, const char *key, uint64_t ps) {
    ptrail_write_text(out, key);
    ptrail_write_decimal(out, ps / PTRAIL_PS_PER_US);
    char *next = ptrail_writer_reserve(out, sizeof ".000000");
    unsigned rest = (unsigned)(ps % PTRAIL_PS_PER_US);
    if (rest)
        *next++ = '.';
    for (; rest; rest = rest * 10 % PTRAIL_PS_PER_US)
        *next++ = (char)('0' + rest * 10 / PTRAIL_PS_PER_US);
    ptrail_writer_commit(out, next);
}

static void begin_event(struct exporter *exporter) {
    ptrail_write_text(&exporter->view->invocation->out,
                      exporter->events++ ? ",\n{\"name\":" : "{\"name\":");
}

static void write_arguments(struct ptrail_writer *out, const struct ptrail_timeline_slice *slice) {
    struct ptrail_json json = {out};
    ptrail_write_text(out, ",\"args\":");
    ptrail_json_begin_object(&json, NULL);
    ptrail_json_number(&json, "id", slice->first_id);
    ptrail_json_number(&json, "lastId", slice->last_id);
    if (slice->kind == PTRAIL_SLICE_CALL)
        ptrail_json_number(&json, "instructions", slice->cost.instructions);
    if (slice->kind == PTRAIL_SLICE_GAP)
        ptrail_json_string(&json, "error", slice->error);
    ptrail_json_end_object(&json);
}

static bool is_too_short(const struct exporter *exporter,
                         const struct ptrail_timeline_slice *slice) {
    if (slice->kind == PTRAIL_SLICE_GAP)
        return false;
    return slice->cost.ps < exporter->least.ps ||
           (slice->kind == PTRAIL_SLICE_CALL &&
            slice->cost.instructions < exporter->least.instructions);
}

static struct ptrail_error *write_slice(void *context, const struct ptrail_timeline_slice *slice,
                                        bool *stop) {
    struct exporter *exporter = context;
    struct ptrail_writer *out = &exporter->view->invocation->out;
    if (is_too_short(exporter, slice))
        return NULL;
    const struct ptrail_label *label = NULL;
    if (slice->function)
        PTRAIL_TRY(ptrail_view_label(exporter->view, slice->function, &label));
    begin_event(exporter);
    if (label)
        ptrail_write_kept_text(out, label->json);
    else
        ptrail_write_text(out, slice->kind == PTRAIL_SLICE_GAP ? "\"[gap]\"" : "\"[untraced]\"");
    write_microseconds(out, ",\"ph\":\"X\",\"ts\":", slice->start_ps);
    write_microseconds(out, ",\"dur\":", slice->end_ps - slice->start_ps);
    ptrail_write_kept_text(out, exporter->track);
    if (exporter->options->ids || slice->kind == PTRAIL_SLICE_GAP)
        write_arguments(out, slice);
    ptrail_write_char(out, '}');
    exporter->slices++;
    *stop |= out->error != NULL;
    return NULL;
}

static struct ptrail_error *name_track(struct exporter *exporter,
                                       const struct ptrail_chosen_thread *thread, bool timed) {
    struct ptrail_invocation *invocation = exporter->view->invocation;
    const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
    const char *name = recording->threads.items[ptrail_thread_index(thread->traced)].name;
    const char *title = ptrail_text_format(&invocation->arena, "thread #%" PRIu32 "%s%s%s",
                                           thread->index, name ? " " : "", name ? name : "",
                                           timed ? "" : ", one item per microsecond");
    if (!title)
        return ptrail_out_of_memory();
    ptrail_write_format(&exporter->view->scratch, ",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64,
                        ptrail_thread_pid(thread->traced), thread->tid);
    PTRAIL_TRY(ptrail_view_keep(exporter->view, &exporter->track));
    begin_event(exporter);
    ptrail_write_format(&invocation->out, "\"thread_name\",\"ph\":\"M\"%s,\"args\":{\"name\":",
                        exporter->track->bytes);
    ptrail_write_json_string(&invocation->out, title);
    ptrail_write_text(&invocation->out, "}}");
    return NULL;
}

static struct ptrail_error *check_least(struct exporter *exporter) {
    const char *text = exporter->options->least_duration;
    if (text && !parse_least(text, &exporter->least))
        return ptrail_fail("invalid duration '%s': give a time such as 1.5us, in ns, us, ms or s, "
                           "or a number of instructions",
                           text);
    bool has_time = !exporter->least.ps;
    for (size_t i = 0; !has_time && i < exporter->view->threads.count; i++)
        PTRAIL_TRY(ptrail_has_time(exporter->view->threads.items[i].traced, &has_time));
    return has_time ? NULL
                    : ptrail_fail("the trace has no time; give the least duration as a number of "
                                  "instructions, with no unit");
}

static struct ptrail_error *show(struct ptrail_view *view, const void *values) {
    const struct ptrail_export_ctf_options *options = values;
    struct exporter exporter = {view, options};
    struct ptrail_selection selection;
    PTRAIL_TRY(ptrail_export_prepare(view, PTRAIL_EXPORT_REQUEST(options), &selection));
    PTRAIL_TRY(check_least(&exporter));
    PTRAIL_TRY(ptrail_export_open(view, options->file));
    ptrail_write_text(&view->invocation->out, "[\n");
    for (size_t i = 0; i < view->threads.count && !view->invocation->out.error; i++) {
        const struct ptrail_chosen_thread *thread = &view->threads.items[i];
        PTRAIL_TRY(ptrail_has_time(thread->traced, &selection.walk.timed));
        PTRAIL_TRY(name_track(&exporter, thread, selection.walk.timed));
        PTRAIL_TRY(ptrail_walk_slices(view->history, thread->traced, &selection,
                                      (struct ptrail_slice_sink){write_slice, &exporter}));
    }
    ptrail_write_text(&view->invocation->out, "\n]\n");
    PTRAIL_TRY(ptrail_export_close(view, options->file, exporter.slices, "slice"));
    if (exporter.slices > COMFORTABLE_SLICES)
        ptrail_write_text(&view->invocation->out, "That is a lot for a viewer; --least-duration, "
                                                  "--first-id and --last-id give fewer.\n");
    return NULL;
}

struct ptrail_error *ptrail_invoke_export_ctf(struct ptrail_invocation *invocation,
                                              const struct ptrail_export_ctf_options *options) {
    return ptrail_view_run(invocation, options, show);
}
