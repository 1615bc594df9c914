#include "support/trace_script.h"

#include "decode/packets/token_reader.h"
#include "recording/builder.h"
#include "support/check.h"
#include "support/encoder.h"
#include "support/sample_code.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    struct trace_script *script;
    bool knows_labels; /* in the second pass */
    struct ptrail_builder builder;
    size_t process;
    char *rest; /* of the statement */

    struct encoder section;
    uint64_t code_address, code_tsc;
    bool is_changeable;
    struct ptrail_buffer *buffer; /* null in a section of code */
    struct ptrail_cpu *cpu;
};

static const char *next_word(struct reader *reader) {
    return strtok_r(NULL, " \t", &reader->rest);
}

static uint64_t next_number(struct reader *reader) {
    const char *word = next_word(reader);
    if (!word || *word == '-' || (*word >= '0' && *word <= '9'))
        return word ? strtoull(word, NULL, 0) : 0;
    for (size_t i = 0; i < reader->script->labels.count; i++)
        if (!strcmp(reader->script->labels.items[i].name, word))
            return reader->script->labels.items[i].address;
    if (reader->knows_labels)
        check_abandon("unknown label", word, __FILE__, __LINE__);
    return 0;
}

static uint64_t here(const struct reader *reader) {
    return reader->code_address + reader->section.bytes.count;
}

static void end_section(struct reader *reader) {
    struct ptrail_data *data;
    assert_ok(ptrail_data_copy(reader->section.bytes.items, reader->section.bytes.count, &data));
    if (reader->buffer)
        reader->buffer->data = ptrail_data_retain(data);
    else if (data->size)
        assert_ok(add_sample_code(&reader->builder, reader->process, "code", data,
                                  reader->code_address, reader->code_tsc));
    const struct ptrail_recording *recording = reader->builder.recording;
    if (reader->is_changeable)
        recording->modules.items[recording->modules.count - 1]->may_have_changed = true;
    reader->is_changeable = false;
    ptrail_data_release(data);
    free(reader->section.bytes.items);
    reader->section = (struct encoder){0};
    reader->buffer = NULL;
    reader->cpu = NULL;
}

static size_t current_process(struct reader *reader) {
    if (!reader->builder.recording->processes.count)
        assert_ok(ptrail_builder_add_process(&reader->builder, 1, "x86_64-unknown-linux-gnu",
                                             &reader->process));
    return reader->process;
}

static bool begin_section(struct reader *reader, const char *word) {
    bool is_thread = !strcmp(word, "thread");
    if (!is_thread && strcmp(word, "untraced") != 0 && strcmp(word, "code") != 0 &&
        strcmp(word, "cpu") != 0 && strcmp(word, "process") != 0)
        return false;
    end_section(reader);
    uint64_t number = next_number(reader);
    if (!strcmp(word, "process")) {
        assert_ok(ptrail_builder_add_process(&reader->builder, number, "x86_64-unknown-linux-gnu",
                                             &reader->process));
    } else if (!strcmp(word, "code")) {
        current_process(reader);
        reader->code_address = number;
        reader->code_tsc = next_number(reader);
    } else if (!strcmp(word, "cpu")) {
        reader->builder.recording->kind = PTRAIL_PER_CPU;
        assert_ok(ptrail_builder_add_cpu(&reader->builder, (uint32_t)number, NULL, &reader->cpu));
        reader->buffer = &reader->cpu->buffer;
    } else {
        struct ptrail_recorded_thread *thread;
        assert_ok(ptrail_builder_add_thread(&reader->builder, current_process(reader), number, NULL,
                                            NULL, &thread));
        reader->buffer = is_thread ? &thread->buffer : NULL;
    }
    return true;
}

static bool set_up(struct reader *reader, const char *word) {
    struct ptrail_recording *recording = reader->builder.recording;
    if (!strcmp(word, "model")) {
        recording->cpu_model.model = (uint8_t)next_number(reader);
    } else if (!strcmp(word, "clock")) {
        recording->clock.mtc_period = (uint8_t)next_number(reader);
        recording->clock.tsc_ctc_numerator = (uint32_t)next_number(reader);
        recording->clock.tsc_ctc_denominator = 1;
        recording->clock.nominal_ratio = (uint8_t)next_number(reader);
    } else if (!strcmp(word, "thresholds")) {
        reader->script->thresholds.loop_check = next_number(reader);
        reader->script->thresholds.give_up = next_number(reader);
    } else if (!strcmp(word, "filter")) {
        struct ptrail_filter filter = {.start = next_number(reader)};
        filter.end = next_number(reader);
        assert_ok(ptrail_builder_add_filter(&reader->builder, filter));
    } else if (!strcmp(word, "hidetime")) {
        recording->hides_time = true;
    } else if (!strcmp(word, "changeable")) {
        reader->is_changeable = true;
    } else if (!strcmp(word, "kernel")) {
        const char *code = next_word(reader);
        recording->kernel_code = !strcmp(code, "missing")  ? PTRAIL_KERNEL_CODE_MISSING
                                 : !strcmp(code, "ondisk") ? PTRAIL_KERNEL_CODE_ON_DISK
                                                           : PTRAIL_KERNEL_CODE_COPIED;
    } else if (!strcmp(word, "hex")) {
        for (const char *byte; (byte = next_word(reader));)
            encode_bytes(&reader->section, &(uint8_t){(uint8_t)strtoul(byte, NULL, 16)}, 1);
    } else {
        return false;
    }
    return true;
}

static bool assemble(struct reader *reader, const char *word) {
    static const struct {
        const char *name, *bytes;
        bool has_target;
    } instructions[] = {
        {"nop", "\x90"},
        {"pause", "\xf3\x90"},
        {"ret", "\xc3"},
        {"syscall", "\x0f\x05"},
        {"sysret", "\x0f\x07"},
        {"int3", "\xcc"},
        {"jmp*", "\xff\xe0"},
        {"call*", "\xff\xd0"},
        {"ptwrite", "\xf3\x0f\xae\xe0"},
        {"jmp", "\xe9", true},
        {"call", "\xe8", true},
        {"jcc", "\x0f\x85", true},
        {"vmresume", "\x0f\x01\xc3"},
        {"movcr3", "\x0f\x22\xd8"},
    };
    if (!strcmp(word, "jumps")) {
        for (uint64_t count = next_number(reader); count; count--)
            encode_bytes(&reader->section, "\xeb", 2);
        return true;
    }
    for (size_t i = 0; i < PTRAIL_COUNT_OF(instructions); i++) {
        if (strcmp(word, instructions[i].name) != 0)
            continue;
        encode_bytes(&reader->section, instructions[i].bytes, strlen(instructions[i].bytes));
        uint32_t distance = (uint32_t)(next_number(reader) - here(reader) - sizeof distance);
        if (instructions[i].has_target)
            encode_bytes(&reader->section, &distance, sizeof distance);
        return true;
    }
    return false;
}

static bool add_switch(struct reader *reader, const char *word) {
    const struct ptrail_recording *recording = reader->builder.recording;
    struct ptrail_switch record = {.kind = !strcmp(word, "in")    ? PTRAIL_SWITCH_IN
                                           : !strcmp(word, "out") ? PTRAIL_SWITCH_OUT
                                                                  : PTRAIL_SWITCH_LOST};
    if (!reader->cpu || (record.kind == PTRAIL_SWITCH_LOST && strcmp(word, "lost") != 0))
        return false;
    record.pid = record.tid = (uint32_t)next_number(reader);
    record.tsc = next_number(reader);
    for (size_t i = 0; i < recording->threads.count; i++)
        if (recording->threads.items[i].tid == record.tid)
            record.pid =
                (uint32_t)recording->processes.items[recording->threads.items[i].process_index].pid;
    return PTRAIL_PUSH(&reader->cpu->switches, record);
}

static bool add_plain_packet(struct reader *reader, const char *word) {
    static const char *const names[] = {
        [ppt_psb] = "psb",     [ppt_psbend] = "psbend", [ppt_ovf] = "ovf", [ppt_pad] = "pad",
        [ppt_tsc] = "tsc",     [ppt_tma] = "tma",       [ppt_mtc] = "mtc", [ppt_cyc] = "cyc",
        [ppt_cbr] = "cbr",     [ppt_ptw] = "ptw",       [ppt_tip] = "tip", [ppt_fup] = "fup",
        [ppt_tip_pge] = "pge", [ppt_tip_pgd] = "pgd",
    };
    struct pt_packet packet = {0};
    while (packet.type < PTRAIL_COUNT_OF(names) &&
           (!names[packet.type] || strcmp(names[packet.type], word) != 0))
        packet.type++;
    if (packet.type == PTRAIL_COUNT_OF(names))
        return false;
    uint64_t first = next_number(reader), second = next_number(reader);
    switch (packet.type) {
    case ppt_tip:
    case ppt_fup:
    case ppt_tip_pge:
    case ppt_tip_pgd:
        encode_address(&reader->section, packet.type, first, (unsigned)second);
        return true;
    case ppt_tma:
        packet.payload.tma = (struct pt_packet_tma){(uint16_t)first, (uint16_t)second};
        break;
    case ppt_ptw:
        packet.payload.ptw = (struct pt_packet_ptw){second, first == 8, next_word(reader) != NULL};
        break;
    default: /* the rest hold one little-endian number */
        packet.payload.tsc.tsc = first;
    }
    encode_packet(&reader->section, packet);
    return true;
}

static bool add_packet(struct reader *reader, const char *word) {
    struct encoder *section = &reader->section;
    if (!strcmp(word, "header")) {
        uint64_t tsc = next_number(reader);
        encode_header(section, tsc, next_number(reader));
    } else if (!strcmp(word, "tnt") || !strcmp(word, "longtnt")) {
        for (const char *outcomes; (outcomes = next_word(reader));) {
            uint64_t bits = 1;
            for (; *outcomes; outcomes++)
                bits = bits << 1 | (*outcomes == 'T');
            encode_outcomes(section, bits, *word == 'l');
        }
    } else if (!strcmp(word, "mode")) {
        encode_mode(section, (unsigned)next_number(reader));
    } else if (!strcmp(word, "tsx")) {
        const char *change = next_word(reader);
        encode_transaction(section, !strcmp(change, "begin"), !strcmp(change, "abort"));
    } else if (!strcmp(word, "pip")) {
        encode_packet(section, (struct pt_packet){
                                   ppt_pip, .payload.pip = {0x1000, next_word(reader) != NULL}});
    } else if (!strcmp(word, "loops")) {
        uint64_t tag = (uint64_t)PTRAIL_LOOP_COUNT_TAG << PTRAIL_LOOP_COUNT_BITS;
        encode_packet(section,
                      (struct pt_packet){ppt_mnt, .payload.mnt = {tag | next_number(reader)}});
    } else if (!strcmp(word, "gap")) {
        return PTRAIL_PUSH(&reader->buffer->gaps, section->bytes.count);
    } else {
        return add_plain_packet(reader, word);
    }
    return true;
}

static void read_statement(struct reader *reader, char *statement) {
    const char *word = strtok_r(statement, " \t", &reader->rest);
    for (; word && word[strlen(word) - 1] == ':'; word = next_word(reader)) {
        struct script_label label = {.address = here(reader)};
        snprintf(label.name, sizeof label.name, "%.*s", (int)strlen(word) - 1, word);
        if (!reader->knows_labels)
            assert_true(PTRAIL_PUSH(&reader->script->labels, label));
    }
    if (word && !begin_section(reader, word) && !set_up(reader, word) &&
        !(reader->buffer ? add_switch(reader, word) || add_packet(reader, word)
                         : assemble(reader, word)))
        check_abandon("unknown statement", word, __FILE__, __LINE__);
}

static struct ptrail_recording *read_pass(struct trace_script *script, const char *text,
                                          bool knows_labels) {
    struct reader reader = {script, knows_labels};
    assert_ok(ptrail_builder_init(&reader.builder));
    reader.builder.recording->cpu_model = (struct ptrail_cpu_model){true, 6, 143, 8};
    reader.builder.recording->clock = (struct ptrail_clock){.has_conversion = true, .time_mult = 1};
    char *copy = strdup(text);
    for (char *lines = copy, *line; (line = strsep(&lines, "\n"));)
        for (char *statements = strsep(&line, "#"); statements;)
            read_statement(&reader, strsep(&statements, ";"));
    free(copy);
    end_section(&reader);
    struct ptrail_recording *recording;
    assert_ok(ptrail_builder_finish(&reader.builder, &recording));
    ptrail_builder_deinit(&reader.builder);
    return recording;
}

struct trace_script trace_script_read(const char *text) {
    struct trace_script script = {
        .thresholds = {PTRAIL_DEFAULT_LOOP_CHECK, PTRAIL_DEFAULT_GIVE_UP}};
    ptrail_recording_release(read_pass(&script, text, false));
    script.recording = read_pass(&script, text, true);
    return script;
}

void trace_script_deinit(struct trace_script *script) {
    ptrail_recording_release(script->recording);
    free(script->labels.items);
}
