#include "support/check.h"
#include "support/listing.h"
#include "support/trace_script.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FURTHEST_FROM_LABEL = 0x100 };

static void print_address(FILE *out, const struct trace_script *script, uint64_t address) {
    const struct script_label *nearest = NULL;
    for (size_t i = 0; i < script->labels.count; i++) {
        const struct script_label *label = &script->labels.items[i];
        if (address - label->address < FURTHEST_FROM_LABEL &&
            (!nearest || label->address > nearest->address))
            nearest = label;
    }
    if (!nearest)
        fprintf(out, "0x%" PRIx64, address);
    else if (nearest->address == address)
        fputs(nearest->name, out);
    else
        fprintf(out, "%s+%" PRIu64, nearest->name, address - nearest->address);
}

static void print_problem(FILE *out, const struct trace_script *script, const char *text) {
    const char *address = strstr(text, ": 0x");
    fprintf(out, "(error %.*s", (int)(address ? address + 2 - text : INT16_MAX), text);
    if (address)
        print_address(out, script, strtoull(address + 2, NULL, 16));
    fputc(')', out);
}

static void print_item(FILE *out, const struct trace_script *script,
                       const struct ptrail_item *item) {
    static const char *const events[] = {"interrupt", "disable", "cpu", "tick", "sync"};
    if (item->kind == PTRAIL_ITEM_ERROR) {
        print_problem(out, script, item->error);
    } else if (item->kind == PTRAIL_ITEM_INSTRUCTION) {
        print_address(out, script, item->value);
        if (item->payload_size)
            fprintf(out, " wrote 0x%0*" PRIx64, 2 * item->payload_size, item->payload);
    } else if (item->event == PTRAIL_EVENT_CPU_CHANGED || item->event == PTRAIL_EVENT_CLOCK_TICK) {
        fprintf(out, "(%s %" PRIu64 ")", events[item->event], item->value);
    } else {
        fprintf(out, "(%s)", events[item->event]);
    }
}

struct printer {
    const struct trace_script *script;
    FILE *out;
    bool times;
};

static void print_with_time(void *context, struct ptrail_cursor *cursor,
                            const struct ptrail_item *item) {
    const struct printer *printer = context;
    fputs(cursor->id ? "; " : "", printer->out);
    print_item(printer->out, printer->script, item);
    bool is_timed = false;
    struct ptrail_time time;
    if (printer->times)
        assert_ok(ptrail_cursor_time(cursor, &is_timed, &time));
    if (is_timed)
        fprintf(printer->out, "@%g", time.ns);
}

char *trace_script_list(const struct trace_script *script, struct ptrail_thread *thread,
                        bool times) {
    char *text;
    size_t size;
    struct printer printer = {script, open_memstream(&text, &size), times};
    for_each_item(thread, print_with_time, &printer);
    fclose(printer.out);
    return text;
}
