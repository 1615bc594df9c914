#include "commands/values/change.h"

#include "base/text/text.h"
#include "commands/values/system_calls.h"

#include <inttypes.h>

/* How many bytes of one write are shown. */
enum { MOST_IN_TEXT = 16, MOST_IN_JSON = 4096 };

/* The part of the object that is shown: all of a simple one, else what was written. */
struct part {
    uint64_t offset, size;
    size_t shown;
};

static bool is_word(uint64_t size) {
    return size <= sizeof(uint64_t) && !(size & (size - 1));
}

static const char *format_bytes(const uint8_t *bytes, const struct part *part,
                                struct ptrail_arena *arena) {
    uint64_t word = 0;
    if (is_word(part->size)) {
        memcpy(&word, bytes, part->size);
        return ptrail_text_format(arena, "0x%0*" PRIx64, 2 * (int)part->size, word);
    }
    char *text = ptrail_arena_allocate(arena, 3 * part->shown + sizeof "..."), *end = text;
    for (size_t i = 0; text && i < part->shown; i++) {
        ptrail_text_hex(&bytes[i], 1, end);
        end = stpcpy(end + 2, i + 1 < part->size ? " " : "");
    }
    if (text && part->shown < part->size)
        memcpy(end, "...", sizeof "...");
    return text;
}

struct shower {
    struct ptrail_invocation *invocation;
    struct ptrail_values *values;
    const struct ptrail_host_object *object;
    struct part part;
    struct ptrail_arena arena;
};

/* `*text` is null if the value is unknown. */
static struct ptrail_error *format_value(struct shower *shower, const struct ptrail_moment *moment,
                                         const char **text) {
    const struct ptrail_host_object *object = shower->object;
    const struct part *part = &shower->part;
    struct ptrail_invocation *invocation = shower->invocation;
    uint8_t bytes[MOST_IN_JSON];
    size_t count;
    PTRAIL_TRY(ptrail_values_read(shower->values, moment, object->address + part->offset,
                                  part->shown, bytes, &count));
    *text = NULL;
    if (count < part->shown)
        return NULL;
    *text = object->type && count == object->size
                ? invocation->host->values->format_value(invocation->context, object->type, bytes,
                                                         count, &shower->arena)
                : format_bytes(bytes, part, &shower->arena);
    return *text ? NULL : ptrail_out_of_memory();
}

static void write_json(struct ptrail_json *json, const struct part *part,
                       const struct ptrail_write *write, const char *old, const char *new) {
    static const char *const writers[PTRAIL_CAUSES] = {"program", "system call", "signal",
                                                       "debugger"};
    ptrail_json_string(json, "old", old);
    ptrail_json_string(json, "new", new);
    ptrail_json_number(json, "offset", part->offset);
    ptrail_json_number(json, "size", part->size);
    ptrail_json_string(json, "writer", writers[write->cause]);
    if (write->cause == PTRAIL_CAUSE_SYSTEM_CALL) {
        ptrail_json_string(json, "systemCall", ptrail_system_call_name(write->system_call));
        ptrail_json_number(json, "systemCallNumber", write->system_call);
    }
}

static void write_writer(struct ptrail_writer *out, const struct ptrail_write *write) {
    const char *name = ptrail_system_call_name(write->system_call);
    if (write->cause == PTRAIL_CAUSE_SYSTEM_CALL && name)
        ptrail_write_format(out, "  (by system call %s)", name);
    else if (write->cause == PTRAIL_CAUSE_SYSTEM_CALL)
        ptrail_write_format(out, "  (by system call %" PRIu32 ")", write->system_call);
    else if (write->cause == PTRAIL_CAUSE_SIGNAL)
        ptrail_write_text(out, "  (by a signal's frame, after this instruction)");
    else if (write->cause == PTRAIL_CAUSE_DEBUGGER)
        ptrail_write_text(out, "  (by the debugger, after this instruction)");
}

static struct ptrail_error *show(struct shower *shower, const struct ptrail_write *write,
                                 struct ptrail_writer *out, struct ptrail_json *json) {
    const char *old, *new;
    PTRAIL_TRY(format_value(shower, &write->before, &old));
    PTRAIL_TRY(format_value(shower, &write->after, &new));
    if (json) {
        write_json(json, &shower->part, write, old, new);
        return NULL;
    }
    ptrail_write_text(out, "  ");
    if (shower->part.size < shower->object->size)
        ptrail_write_format(out, "[+%" PRIu64 "] ", shower->part.offset);
    ptrail_write_name(out, old ? old : "<unavailable>");
    ptrail_write_text(out, " -> ");
    ptrail_write_name(out, new ? new : "<unavailable>");
    write_writer(out, write);
    return NULL;
}

struct ptrail_error *ptrail_show_change(struct ptrail_invocation *invocation,
                                        struct ptrail_values *values,
                                        const struct ptrail_host_object *object,
                                        const struct ptrail_write *write, struct ptrail_writer *out,
                                        struct ptrail_json *json) {
    struct shower shower = {invocation, values, object, {0, object->size}};
    if (!object->type && !is_word(object->size))
        shower.part = (struct part){write->written.start - object->address,
                                    write->written.end - write->written.start};
    shower.part.shown = PTRAIL_MIN(shower.part.size, json ? MOST_IN_JSON : MOST_IN_TEXT);
    struct ptrail_error *error = show(&shower, write, out, json);
    ptrail_arena_deinit(&shower.arena);
    return error;
}
