/* Runs a file of cases. Each begins with a line `case NAME`, goes on as a trace script (see
 * support/trace_script.h), and ends in one or more of:
 *
 *   expect TID: ITEM; ITEM...     the thread's items
 *   times TID: ITEM@NS; ...       the same, with their times
 *   counts TID: NAME N; ...       its statistics that are not 0
 *
 * Text before the first case is put before the script of each. Every case is decoded with and
 * without the fast path. */
#include "support/check.h"
#include "support/trace_script.h"
#include "trace/internals.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct test_case {
    char *script, *expectations;
};

/* Drops comments, and lets a new line stand for `;`. */
static char *normalise(const char *text) {
    char *joined, *copy = strdup(text);
    size_t size;
    FILE *out = open_memstream(&joined, &size);
    const char *separator = "";
    for (char *lines = copy, *line; (line = strsep(&lines, "\n"));)
        for (char *items = strsep(&line, "#"), *item; (item = strsep(&items, ";"));) {
            item += strspn(item, " ");
            size_t length = strlen(item);
            while (length && isspace((unsigned char)item[length - 1]))
                length--;
            if (length) {
                fprintf(out, "%s%.*s", separator, (int)length, item);
                separator = "; ";
            }
        }
    fclose(out);
    free(copy);
    return joined;
}

static char *list_counts(struct ptrail_thread *thread) {
    struct ptrail_statistics found;
    struct ptrail_caveats caveats;
    assert_ok(ptrail_thread_statistics(thread, &found));
    assert_ok(ptrail_thread_caveats(thread, &caveats));
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "items %" PRIu64, found.items);
    const struct {
        const char *name;
        uint64_t count;
    } counts[] = {
        {"instructions", found.instructions},   {"fatal", found.fatal_errors},
        {"other", found.other_errors},          {"executions", found.executions},
        {"blocks", found.psb_blocks},           {"unattributed", found.unattributed_psb_blocks},
        {"uncounted", caveats.uncounted_loops}, {"changeable", caveats.ran_changeable_code}};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(counts); i++)
        if (counts[i].count)
            fprintf(out, "; %s %" PRIu64, counts[i].name, counts[i].count);
    for (unsigned kind = 0; kind < PTRAIL_LIBIPT_KINDS; kind++) {
        if (found.libipt_errors[kind])
            fprintf(out, "; %s %" PRIu64, ptrail_libipt_kind_name(kind), found.libipt_errors[kind]);
        if (found.tsc_errors[kind])
            fprintf(out, "; tsc: %s %" PRIu64, ptrail_libipt_kind_name(kind),
                    found.tsc_errors[kind]);
    }
    fclose(out);
    return text;
}

/* The start of the next line that begins an expectation, or the end of the text. */
static char *find_expectation(char *text) {
    for (char *line = text; (line = strchr(line, '\n'));) {
        line++;
        if (!strncmp(line, "expect ", 7) || !strncmp(line, "times ", 6) ||
            !strncmp(line, "counts ", 7))
            return line;
    }
    return text + strlen(text);
}

static void check_expectation(const struct trace_script *script, struct ptrail_trace *trace,
                              const char *text) {
    char *items;
    uint64_t tid = strtoull(strchr(text, ' '), &items, 10);
    struct ptrail_thread *thread = NULL;
    for (size_t i = 0;
         (thread = ptrail_trace_thread(trace, i)) && ptrail_thread_tid(thread) != tid;)
        i++;
    assert_non_null(thread);
    char *expected = normalise(items + 1);
    char *found =
        *text == 'c' ? list_counts(thread) : trace_script_list(script, thread, *text == 't');
    assert_string_equal(found, expected);
    free(expected);
    free(found);
}

static void run_case(void **state) {
    const struct test_case *test = *state;
    struct trace_script script = trace_script_read(test->script);
    assert_true(*test->expectations);
    for (unsigned is_plain = 0; is_plain < 2; is_plain++) {
        struct ptrail_trace *trace;
        assert_ok(ptrail_trace_create(script.recording, &script.thresholds, NULL, &trace));
        trace->workers.first.skips_fast_path = is_plain;
        for (char *next = test->expectations, *end; *next; next = end) {
            end = find_expectation(next);
            char *expectation = strndup(next, (size_t)(end - next));
            check_expectation(&script, trace, expectation);
            free(expectation);
        }
        ptrail_trace_release(trace);
    }
    trace_script_deinit(&script);
}

int main(int argc, char **argv) {
    enum { MOST_CASES = 100 };
    static struct test_case cases[MOST_CASES];
    static struct CMUnitTest tests[MOST_CASES];
    static char *text;
    size_t size = 0, count = 0;
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file || getdelim(&text, &size, '\0', file) < 0)
        check_abandon("usage", "run-trace-cases FILE", __FILE__, __LINE__);
    fclose(file);

    for (char *next = strstr(text, "\ncase "); next && count < MOST_CASES; count++) {
        *next = '\0';
        char *name = next + strlen("\ncase "), *body = strchr(name, '\n');
        next = strstr(body, "\ncase ");
        if (next)
            *next = '\0';
        cases[count].expectations = find_expectation(body);
        assert_true(asprintf(&cases[count].script, "%s%.*s", text,
                             (int)(cases[count].expectations - body), body) > 0);
        *body = '\0';
        tests[count] = (struct CMUnitTest){name, run_case, .initial_state = &cases[count]};
    }
    return !count || _cmocka_run_group_tests(argv[1], tests, count, NULL, NULL);
}
