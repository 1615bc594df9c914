#include "support/sample_perf.h"

#include "recording/perf_data/file.h"
#include "support/check.h"
#include "support/scratch.h"

#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <zstd.h>

enum { PT_PMU = 8, PT_ID = 100, TRACKING_ID = 101, HEADER_BYTES = 104, PACKED_PART_BYTES = 37 };
enum { AS_GIVEN = 1, CYC = 2, MTC = 1 << 9, TSC = 1 << 10, NO_RETCOMP = 1 << 11 };
enum { BRANCHES = 1 << 13, MTC_PERIOD_SHIFT = 14 };

#define PUT(out, type, ...)                                                                        \
    encode_bytes((out), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void put_padded(struct encoder *out, const void *bytes, size_t size) {
    encode_bytes(out, bytes, size);
    encode_bytes(out, &(uint64_t){0}, -size % sizeof(uint64_t));
}

static void put_all(struct encoder *out, struct encoder *source) {
    if (source->bytes.count)
        encode_bytes(out, source->bytes.items, source->bytes.count);
    free(source->bytes.items);
    *source = (struct encoder){0};
}

static void put_record(struct encoder *out, uint32_t type, uint16_t misc, struct encoder *body) {
    struct perf_event_header header = {type, misc, (uint16_t)(sizeof header + body->bytes.count)};
    encode_bytes(out, &header, sizeof header);
    put_all(out, body);
}

void sample_perf_record(struct sample_perf *perf, uint32_t type, uint16_t misc, const void *fields,
                        size_t size, const char *name) {
    struct encoder body = {0};
    encode_bytes(&body, fields, size);
    if (name)
        put_padded(&body, name, strlen(name) + 1);
    PUT(&body, uint32_t, perf->pid, perf->tid);
    if (!perf->lacks_times)
        PUT(&body, uint64_t, perf->ns);
    if (perf->is_per_cpu)
        PUT(&body, uint64_t, perf->cpu);
    PUT(&body, uint64_t, type == PERF_RECORD_AUX ? PT_ID : TRACKING_ID);
    put_record(&perf->records, type, misc, &body);
}

void sample_perf_name(struct sample_perf *perf, const char *name, bool is_exec) {
    const uint32_t ids[] = {perf->pid, perf->tid};
    sample_perf_record(perf, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, ids,
                       sizeof ids, name);
}

void sample_perf_fork(struct sample_perf *perf, uint32_t pid, uint32_t tid) {
    const uint32_t fields[] = {pid, perf->pid, tid, perf->tid, (uint32_t)perf->ns, 0};
    sample_perf_record(perf, PERF_RECORD_FORK, 0, fields, sizeof fields, NULL);
}

void sample_perf_map(struct sample_perf *perf, const char *path, uint64_t start, uint64_t size,
                     uint64_t offset) {
    struct stat status;
    uint64_t inode = stat(path, &status) ? 0 : status.st_ino;
    const uint64_t fields[] = {
        (uint64_t)perf->tid << 32 | perf->pid, start, size, offset, 0, inode, 0, 0x200000005};
    sample_perf_record(perf, PERF_RECORD_MMAP2,
                       start >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, fields,
                       sizeof fields, path);
}

void sample_perf_build_id(struct sample_perf *perf, const char *path, const char *id) {
    uint8_t bytes[24] = {0};
    for (size_t i = 0; i < 20 && id[2 * i]; i++)
        bytes[i] = (uint8_t)strtoul((char[]){id[2 * i], id[2 * i + 1], '\0'}, NULL, 16);
    struct encoder body = {0};
    PUT(&body, uint32_t, PTRAIL_PERF_NONE);
    encode_bytes(&body, bytes, sizeof bytes);
    put_padded(&body, path, strlen(path) + 1);
    put_record(&perf->build_ids, PTRAIL_PERF_BUILD_ID, PERF_RECORD_MISC_USER, &body);
}

void sample_perf_patch(struct sample_perf *perf, uint64_t address, uint16_t old_size,
                       uint16_t new_size, const char *bytes) {
    struct encoder fields = {0};
    PUT(&fields, uint64_t, address);
    PUT(&fields, uint16_t, old_size, new_size);
    encode_bytes(&fields, bytes, (size_t)old_size + new_size);
    encode_bytes(&fields, &(uint64_t){0}, -fields.bytes.count % sizeof(uint64_t));
    sample_perf_record(perf, PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL, fields.bytes.items,
                       fields.bytes.count, NULL);
    free(fields.bytes.items);
}

void sample_perf_symbol(struct sample_perf *perf, uint64_t address, uint32_t size, const char *name,
                        bool is_gone) {
    uint64_t type =
        strncmp(name, "bpf_", 4) ? PERF_RECORD_KSYMBOL_TYPE_OOL : PERF_RECORD_KSYMBOL_TYPE_BPF;
    const uint64_t fields[] = {address, size | type << 32 | (uint64_t)is_gone << 48};
    sample_perf_record(perf, PERF_RECORD_KSYMBOL, 0, fields, sizeof fields, name);
}

void sample_perf_bpf(struct sample_perf *perf, uint64_t address, uint8_t tag_byte,
                     const char *code) {
    const uint32_t size = (uint32_t)strlen(code);
    const struct bpf_prog_info info = {.nr_jited_ksyms = 1,
                                       .jited_func_lens = 8,
                                       .prog_tags = 16,
                                       .jited_prog_insns = 24,
                                       .jited_prog_len = size};
    PUT(&perf->bpf_programs, uint32_t, sizeof info, 24 + size, 0x1ff, 0);
    encode_bytes(&perf->bpf_programs, &info, sizeof info);
    PUT(&perf->bpf_programs, uint64_t, address, size, tag_byte *(UINT64_MAX / UINT8_MAX));
    encode_bytes(&perf->bpf_programs, code, size);
    perf->bpf_program_count++;
}

void sample_perf_switch(struct sample_perf *perf, bool is_out) {
    sample_perf_record(perf,
                       perf->is_system_wide ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH,
                       is_out ? PERF_RECORD_MISC_SWITCH_OUT : 0, &(uint64_t){0},
                       perf->is_system_wide ? sizeof(uint64_t) : 0, NULL);
}

void sample_perf_report(struct sample_perf *perf, uint64_t ring_offset, uint64_t size,
                        uint64_t flags) {
    const uint64_t fields[] = {ring_offset, size, flags};
    sample_perf_record(perf, PERF_RECORD_AUX, 0, fields, sizeof fields, NULL);
}

void sample_perf_trace(struct sample_perf *perf, uint64_t ring_offset, const void *bytes,
                       size_t size) {
    struct encoder body = {0};
    PUT(&body, uint64_t, size + -size % sizeof(uint64_t), ring_offset, perf->ns);
    PUT(&body, uint32_t, perf->is_per_cpu ? perf->cpu : perf->tid - perf->pid,
        perf->is_system_wide ? PTRAIL_PERF_NONE : perf->tid,
        perf->is_per_cpu ? perf->cpu : PTRAIL_PERF_NONE, 0);
    put_record(&perf->records, PTRAIL_PERF_AUXTRACE, 0, &body);
    put_padded(&perf->records, bytes, size);
}

static void put_event(struct encoder *out, const struct sample_perf *perf, bool is_tracking) {
    struct perf_event_attr event = {
        .type = is_tracking || perf->lacks_pt ? PERF_TYPE_SOFTWARE : PT_PMU,
        .size = sizeof event,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER |
                       (perf->lacks_times ? 0 : PERF_SAMPLE_TIME) |
                       (perf->is_per_cpu ? PERF_SAMPLE_CPU : 0) |
                       (perf->has_aux_samples ? PERF_SAMPLE_AUX : 0),
        .read_format = PERF_FORMAT_ID,
        .exclude_user = perf->skips_user,
        .exclude_kernel = !perf->traces_kernel,
        .mmap = is_tracking,
        .enable_on_exec = !perf->is_attached && !perf->is_system_wide,
        .sample_id_all = true,
        .context_switch = is_tracking && perf->is_per_cpu && !perf->lacks_switches};
    if (event.type == PT_PMU)
        event.config = AS_GIVEN | perf->more_config | (perf->lacks_tsc ? 0 : TSC) |
                       (perf->lacks_branches ? 0 : BRANCHES) |
                       (perf->clock.tsc_ctc_numerator ? MTC : 0) |
                       (uint64_t)perf->clock.mtc_period << MTC_PERIOD_SHIFT;
    encode_bytes(out, &event, sizeof event);
}

static void put_trace_info(struct encoder *out, const struct sample_perf *perf) {
    const struct ptrail_clock *clock = &perf->clock;
    struct encoder body = {0};
    PUT(&body, uint64_t, 1, PT_PMU, clock->time_shift, PTRAIL_MAX(clock->time_mult, 1),
        clock->time_zero, true, TSC, NO_RETCOMP, perf->is_per_cpu ? 2U + perf->is_system_wide : 0,
        perf->is_snapshots, perf->is_per_cpu, MTC, 0xf << MTC_PERIOD_SHIFT,
        clock->tsc_ctc_numerator, clock->tsc_ctc_denominator, CYC, clock->nominal_ratio,
        perf->filters ? strlen(perf->filters) : 0);
    if (perf->filters)
        put_padded(&body, perf->filters, strlen(perf->filters) + 1);
    PUT(&body, uint64_t, 0);
    put_record(out, PTRAIL_PERF_AUXTRACE_INFO, 0, &body);
}

/* Flushes after each record, and cuts the stream into parts that end anywhere. */
static void put_compressed(struct encoder *out, enum sample_packing packing, ZSTD_CCtx *compressor,
                           ZSTD_inBuffer in) {
    for (size_t pending = 1; pending;) {
        uint8_t part[PACKED_PART_BYTES];
        ZSTD_outBuffer packed = {part, sizeof part, 0};
        pending = ZSTD_compressStream2(compressor, &packed, &in, ZSTD_e_flush);
        assert_false(ZSTD_isError(pending));
        struct encoder body = {0};
        if (packing == SAMPLE_COMPRESSED) {
            encode_bytes(&body, part, packed.pos);
            put_record(out, PTRAIL_PERF_COMPRESSED, 0, &body);
        } else {
            PUT(&body, uint64_t, packed.pos);
            put_padded(&body, part, packed.pos);
            put_record(out, PTRAIL_PERF_COMPRESSED_PADDED, 0, &body);
        }
    }
}

static void put_records(struct encoder *out, struct sample_perf *perf) {
    if (!perf->lacks_pt)
        put_trace_info(out, perf);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    struct ptrail_reader rest = {perf->records.bytes.items, perf->records.bytes.count};
    while (rest.left) {
        const uint8_t *start = rest.next;
        struct ptrail_perf_record record = ptrail_perf_record_read(&rest);
        if (record.type == PTRAIL_PERF_AUXTRACE)
            ptrail_read_part(&rest, ptrail_read_u64(&record.body));
        size_t size = (size_t)(rest.next - start);
        if (perf->packing == SAMPLE_PLAIN || record.type == PTRAIL_PERF_AUXTRACE) {
            encode_bytes(out, start, size);
            continue;
        }
        put_compressed(out, perf->packing, compressor, (ZSTD_inBuffer){start, size / 2, 0});
        put_compressed(out, perf->packing, compressor, (ZSTD_inBuffer){start, size, size / 2});
    }
    ZSTD_freeCCtx(compressor);
    free(perf->records.bytes.items);
}

static void put_cpu_model(struct encoder *out) {
    static const char text[64] = "GenuineIntel,6,143,8";
    PUT(out, uint32_t, sizeof text);
    encode_bytes(out, text, sizeof text);
}

static void put_pipe(struct encoder *out, struct sample_perf *perf) {
    struct encoder body = {0};
    PUT(out, uint64_t, 16);
    for (unsigned is_tracking = 0; is_tracking < 2; is_tracking++) {
        put_event(&body, perf, is_tracking);
        PUT(&body, uint64_t, PT_ID + is_tracking);
        put_record(out, PTRAIL_PERF_ATTR, 0, &body);
    }
    PUT(&body, uint64_t, PTRAIL_PERF_FEATURE_CPUID);
    put_cpu_model(&body);
    put_record(out, PTRAIL_PERF_FEATURE, 0, &body);
    put_records(out, perf);
    put_all(out, &perf->build_ids);
}

static void put_file(struct encoder *out, struct sample_perf *perf) {
    struct encoder records = {0}, model = {0};
    put_records(&records, perf);
    put_cpu_model(&model);
    const uint64_t word = sizeof(uint64_t), entry = sizeof(struct perf_event_attr) + 2 * word;
    uint64_t entries_at = HEADER_BYTES + 2 * word, records_at = entries_at + 2 * entry;
    PUT(out, uint64_t, HEADER_BYTES, entry, entries_at, 2 * entry, records_at, records.bytes.count,
        0, 0,
        1 << PTRAIL_PERF_FEATURE_BUILD_IDS | 1 << PTRAIL_PERF_FEATURE_CPUID |
            1 << PTRAIL_PERF_FEATURE_BPF_PROGRAMS,
        0, 0, 0, PT_ID, TRACKING_ID);
    for (unsigned is_tracking = 0; is_tracking < 2; is_tracking++) {
        put_event(out, perf, is_tracking);
        PUT(out, uint64_t, HEADER_BYTES + is_tracking * word, word);
    }
    put_all(out, &records);
    uint64_t ids_at = out->bytes.count + 6 * word, ids_size = perf->build_ids.bytes.count;
    PUT(out, uint64_t, ids_at, ids_size, ids_at + ids_size, model.bytes.count,
        ids_at + ids_size + model.bytes.count, sizeof(uint32_t) + perf->bpf_programs.bytes.count);
    put_all(out, &perf->build_ids);
    put_all(out, &model);
    PUT(out, uint32_t, perf->bpf_program_count);
    put_all(out, &perf->bpf_programs);
}

const char *sample_perf_write(struct sample_perf *perf, const char *path) {
    struct encoder out = {0};
    encode_bytes(&out, "PERFILE2", 8);
    (perf->is_pipe ? put_pipe : put_file)(&out, perf);
    write_file(path, out.bytes.items, out.bytes.count);
    free(out.bytes.items);
    return path;
}
