#include "recording/limits.h"
#include "support/check.h"
#include "support/sample_elf.h"
#include "support/sample_recording.h"
#include "support/scratch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* json-c takes single quotes too, which keeps these readable. */
#define CPU "'cpuInfo': {'vendor': 'GenuineIntel', 'family': 6, 'model': 85, 'stepping': 4}"
#define CLOCK "'tscPerfZeroConversion': {'timeMult': 1, 'timeShift': 0, 'timeZero': 0}"
#define CPUS "'cpus': [{'id': 3, 'iptTrace': 'run.ipt', 'contextSwitchTrace': 'switches'}]"
#define BUNDLE(keys) "{'type': 'intel-pt', " CPU ", " keys "}"
#define PROCESS(keys) BUNDLE("'processes': [{'pid': 1, " keys "}]")
#define THREAD "'threads': [{'tid': 1, 'iptTrace': 'run.ipt'}]"
#define MODULE(keys) PROCESS(THREAD ", 'modules': [{'loadAddress': '0xa0000', " keys "}]")

static const uint8_t CODE[] = {0x90, 0x0f, 0x05};

static int write_files(void **state) {
    (void)state;
    struct encoder packets = {0};
    encode_header(&packets, 0, 0xa0000 + SAMPLE_CODE_ADDRESS);
    encode_address(&packets, ppt_tip_pgd, 0, 0);
    write_file(scratch_path("é b/run.ipt"), packets.bytes.items, packets.bytes.count);
    free(packets.bytes.items);
    sample_elf_write(scratch_path("é b/a.out"), 0xab, CODE, sizeof CODE);
    /* In, for 1/5, 2/6 and 1/1. */
    const uint32_t switches[][8] = {{15, 32 << 16, 0, 0, 1, 5, 10},
                                    {15, 32 << 16, 0, 0, 2, 6, 20},
                                    {15, 32 << 16, 0, 0, 1, 1, 30}};
    write_file(scratch_path("é b/switches"), switches, sizeof switches);
    return setenv("HOME", scratch_path("é b"), true);
}

static const char *describe(const char *text) {
    return write_text(scratch_path("é b/trace.json"), text);
}

static struct ptrail_error *try_loading(const char *path) {
    struct ptrail_recording *recording = NULL;
    struct ptrail_error *error = ptrail_recording_load(path, NULL, &recording);
    ptrail_recording_release(recording);
    return error;
}

static void assert_decodes(const char *path, const char *search_path) {
    struct ptrail_recording *recording = load_recording(path, search_path);
    assert_string_equal(list_instructions(recording, 1), "a3000 a3001");
    assert_int_equal(recording->warnings.count, 0);
    ptrail_recording_release(recording);
}

static void assert_lacks_code(const char *text, const char *reason) {
    struct ptrail_recording *recording = load_recording(describe(text), NULL);
    assert_non_null(strstr(list_instructions(recording, 1), "(no memory mapped"));
    assert_int_equal(count_warnings(recording, reason), 1);
    assert_int_equal(count_warnings(recording, "traceBundle.processes[0].modules[0]"), 1);
    assert_int_equal(count_warnings(recording, "target.exec-search-paths"), 1);
    ptrail_recording_release(recording);
}

static void descriptions_load_as_people_type_them(void **state) {
    (void)state;
    static const char *const texts[] = {
        MODULE("'systemPath': 'a.out'"),
        "\xef\xbb\xbf\r\n" MODULE("\r\n'systemPath': 'a.out'\r\n") "\r\n",
        "// first\n" MODULE("/* x */ 'systemPath': 'a.out', // y\n") " // last",
        MODULE("/** it's **/ 'systemPath': './/a.out', /* \" */ 'x': '\\\" /*'"),
        "// old line ends\r" MODULE("'systemPath': 'a.out'"),
        MODULE("'systemPath': '/gone', 'file': '~/a.out', 'uuid': null, 'extra': [1,],"),
        MODULE("'systemPath': 'a.out', 'uuid': 'ABABABAB-ABAB-ABAB-ABAB-ABABABABABAB-ABABABAB'"),
        MODULE("'systemPath': 'a.out', 'loadAddress': ' 0XA0000 '"),
        MODULE("'systemPath': 'a.out', 'loadAddress': '02400000'"),
        MODULE("'systemPath': 'a.out', 'loadAddress': '0b10100000000000000000'"),
        MODULE("'systemPath': 'a.out', 'loadAddress': 655360.0"),
        "{'type': 'intel-pt', 'cpus': null, 'kernel': null, 'cpuInfo': {'vendor': 'AuthenticAMD', "
        "'family': '25', 'model': '08', 'stepping': 4000}, 'processes': [{'pid': '1', " THREAD
        ", 'modules': [{'systemPath': 'a.out', 'loadAddress': 655360}]}]}",
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(texts); i++)
        assert_decodes(describe(texts[i]), NULL);
    assert_decodes(scratch_path("é b"), NULL);
    assert_decodes("~/trace.json", NULL);
}

static void the_working_directory_may_change(void **state) {
    (void)state;
    describe(MODULE("'systemPath': 'a.out'"));
    assert_int_equal(chdir(scratch_path("é b")), 0);
    struct ptrail_recording *recording = load_recording("trace.json", NULL);
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(access(recording->modules.items[0]->file, R_OK), 0);
    assert_string_equal(list_instructions(recording, 1), "a3000 a3001");
    ptrail_recording_release(recording);
}

static void errors_name_the_file_the_field_and_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "[1:1, byte=0]: unexpected end of data"},
        {"{\n 'a': }", "[2:7, byte=8]: unexpected character"},
        {"{'a': 0x10}", "a hex number must stand in quotes"},
        {"{} x", "[1:4, byte=3]: text after the end"},
        {"/* a\n */ {} /* b", "[2:8, byte=12]: this comment has no end"},
        {"[]", "expected object when parsing traceBundle"},
        {"{}", "missing value at traceBundle.type"},
        {"{'type': 'etm'}", "no trace plug-in matches the specified type: \"etm\""},
        {"{'type': 'intel-pt', 'processes': []}", "missing value at traceBundle.cpuInfo"},
        {"{'type': 'intel-pt', 'ptrailVersion': 3}", "newer ptrail, in format version 3"},
        {BUNDLE(""), "\"processes\" is required when \"kernel\" is not provided when parsing"},
        {BUNDLE(CPUS), "\"tscPerfZeroConversion\" is required when \"cpus\" is provided"},
        {BUNDLE("'kernel': {}"), "\"cpus\" is required when \"kernel\" is provided"},
        {BUNDLE("'kernel': {}, 'processes': [1]"), "\"processes\" must be empty when \"kernel\""},
        {BUNDLE("'processes': [123]"), "expected object at traceBundle.processes[0]"},
        {BUNDLE("'processes': [{'pid': -1}]"), "expected uint64_t at traceBundle.processes[0].pid"},
        {BUNDLE("'processes': [{'pid': 18446744073709551616}]"), "expected uint64_t at"},
        {BUNDLE("'processes': [], 'tscPerfZeroConversion': {'timeMult': 0, 'timeShift': 0, "
                "'timeZero': 0}"),
         "above 0 at traceBundle.tscPerfZeroConversion.timeMult"},
        {PROCESS("'triple': 'arm64'"), "an x86 triple at traceBundle.processes[0].triple"},
        {PROCESS("'modules': []"), "missing value at traceBundle.processes[0].threads"},
        {PROCESS("'modules': [], 'threads': [{'tid': 1}, {'tid': 1}]"), "repeated id at"},
        {PROCESS("'modules': [], 'threads': [{'tid': 1, 'iptTrace': 'gone'}]"),
         "/gone: No such file or directory at traceBundle.processes[0].threads[0].iptTrace"},
        {PROCESS("'modules': [], 'threads': [{'tid': 1, 'iptTrace': 'run.ipt', 'gaps': [999]}]"),
         "at traceBundle.processes[0].threads[0].gaps[0]"},
        {MODULE("'systemPath': 'a.out', 'loadAddress': '0x-1'"), "invalid number or string number"},
        {MODULE("'systemPath': 'a.out', 'uuid': 'xyz'"), "expected a build id in hex at"},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        const char *path = describe(cases[i][0]);
        assert_fails(try_loading(path), cases[i][1]);
        assert_fails(try_loading(path), path);
    }
    assert_fails(try_loading("gone.json"), "could not open input file: gone.json - No such file");
    assert_fails(try_loading(write_file(scratch_path("wide"), "\xff\xfe{\0}\0", 6)), "UTF-16");
    assert_int_equal(mkfifo(scratch_path("fifo"), 0600), 0);
    assert_fails(try_loading(scratch_path("fifo")), "not a regular file");
}

static void what_is_past_a_limit_is_refused(void **state) {
    (void)state;
    static char text[PTRAIL_MAX_DESCRIPTION_OBJECTS + 2];
    assert_fails(try_loading(describe(memset(text, '[', 100))), "nest at most 32");
    assert_fails(try_loading(describe(memset(text, '[', sizeof text - 1))), "500000 objects");
    assert_int_equal(truncate(describe("{"), PTRAIL_MAX_DESCRIPTION_BYTES + 1), 0);
    assert_fails(try_loading(scratch_path("é b")), "at most 64 MiB");
    for (size_t i = 0; i <= PTRAIL_MAX_CPUS; i++)
        strcpy(text + 2 * i, "0,"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    assert_fails(try_loading(describe(
                     scratch_format(BUNDLE(CLOCK ", 'processes': [], 'cpus': [%s]"), text))),
                 "more than 8192 entries at traceBundle.cpus");
}

static void a_module_that_is_absent_or_wrong_is_named_and_not_used(void **state) {
    (void)state;
    assert_lacks_code(MODULE("'systemPath': 'gone'"), "gone: No such file");
    assert_lacks_code(MODULE("'systemPath': 'run.ipt'"), "not an ELF file");
    assert_lacks_code(MODULE("'systemPath': 'a.out', 'uuid': 'abab'"), "is another build");
    const char *cut = sample_elf_write(scratch_path("é b/cut"), 1, CODE, sizeof CODE);
    assert_int_equal(truncate(cut, SAMPLE_CODE_OFFSET + 1), 0);
    assert_lacks_code(MODULE("'systemPath': 'cut'"), "cut short");
    assert_decodes(describe(MODULE("'systemPath': '/gone/a.out'")), "~");
}

static void a_file_with_no_build_id_goes_by_its_crc(void **state) {
    (void)state;
    size_t size;
    const char *bytes =
        read_file(sample_elf_write(scratch_path("é b/bare"), 0, CODE, sizeof CODE), &size);
    uint32_t crc = __builtin_bswap32((uint32_t)crc32_z(0, (const uint8_t *)bytes, size));
    assert_decodes(describe(scratch_format(MODULE("'systemPath': 'bare', 'uuid': '%08X'"), crc)),
                   NULL);
    assert_lacks_code(scratch_format(MODULE("'systemPath': 'bare', 'uuid': '%08X'"), crc + 1),
                      "is another build");
}

static void switches_add_the_unlisted_threads_of_listed_processes(void **state) {
    (void)state;
    struct ptrail_recording *recording = load_recording(
        describe(BUNDLE(CLOCK ", " CPUS ", 'processes': [{'pid': 1, 'modules': [], " THREAD "}]")),
        NULL);
    assert_int_equal(recording->kind, PTRAIL_PER_CPU);
    assert_int_equal(recording->threads.count, 2);
    assert_int_equal(recording->threads.items[1].tid, 5);
    assert_null(recording->threads.items[0].buffer.data);
    ptrail_recording_release(recording);
}

static void a_kernel_has_a_named_thread_for_each_cpu(void **state) {
    (void)state;
    struct ptrail_recording *recording =
        load_recording(describe(BUNDLE(CLOCK ", " CPUS ", 'kernel': {'file': 'a.out'}")), NULL);
    assert_int_equal(recording->modules.items[0]->load_address, 0xffffffff81000000);
    assert_string_equal(recording->threads.items[0].name, "kernel_cpu_3");
    ptrail_recording_release(recording);
    recording = load_recording(
        describe(BUNDLE(CLOCK ", " CPUS ", 'kernel': {'file': 'a.out', 'loadAddress': 655360}")),
        NULL);
    assert_string_equal(list_instructions(recording, 3), "a3000 a3001");
    ptrail_recording_release(recording);
}

static void more_threads_than_descriptors_load_and_held_files_survive(void **state) {
    (void)state;
    const char *threads = "", *copy = scratch_path("é b/copy");
    for (int tid = 1; tid <= 300; tid++)
        threads = scratch_format("%s{'tid': %d, 'iptTrace': 'run.ipt'},", threads, tid);
    sample_elf_write(copy, 1, CODE, sizeof CODE);
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}), 0);
    struct ptrail_recording *recording = load_recording(
        describe(scratch_format(
            PROCESS("'threads': [%s], 'modules': [{'systemPath': 'copy', 'loadAddress': 655360}]"),
            threads)),
        NULL);
    remove_tree(copy);
    assert_string_equal(list_instructions(recording, 300), "a3000 a3001");
    ptrail_recording_release(recording);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descriptions_load_as_people_type_them),
        cmocka_unit_test(the_working_directory_may_change),
        cmocka_unit_test(errors_name_the_file_the_field_and_the_cause),
        cmocka_unit_test(what_is_past_a_limit_is_refused),
        cmocka_unit_test(a_module_that_is_absent_or_wrong_is_named_and_not_used),
        cmocka_unit_test(a_file_with_no_build_id_goes_by_its_crc),
        cmocka_unit_test(switches_add_the_unlisted_threads_of_listed_processes),
        cmocka_unit_test(a_kernel_has_a_named_thread_for_each_cpu),
        cmocka_unit_test(more_threads_than_descriptors_load_and_held_files_survive),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
