#include "recording/builder.h"
#include "recording/bundle/save.h"
#include "recording/value_log.h"
#include "support/check.h"
#include "support/sample_code.h"
#include "support/sample_elf.h"
#include "support/sample_recording.h"
#include "support/scratch.h"
#include "support/trace_script.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *folder;

static int empty_folder(void **state) {
    (void)state;
    remove_tree(scratch_path("out"));
    folder = scratch_path("out/deep/bundle");
    return 0;
}

static const char *in_folder(const char *name) {
    return scratch_format("%s/%s", folder, name);
}

static size_t count_matches(const char *pattern) {
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;
    globfree(&found);
    return count;
}

static struct ptrail_recording *load_sample(struct sample_perf style) {
    return load_recording(sample_recording_write(style, scratch_path("perf.data")),
                          scratch_path("lib"));
}

static void assert_folder_holds(const struct ptrail_recording *recording) {
    struct ptrail_recording *saved = load_recording(folder, NULL);
    assert_same_recording(saved, recording);
    ptrail_recording_release(saved);
    assert_int_equal(count_matches(in_folder(".ptrail-*")), 0);
}

static void every_kind_of_recording_reopens_the_same_with_its_sources_gone(void **state) {
    (void)state;
    static const struct sample_perf styles[] = {
        {.clock = {true, 1076264588, 31, UINT64_MAX - 7, 100, 2, 3, 20}},
        {.lacks_tsc = true, .lacks_times = true},
        {.filters = "filter 0x1000/0x2@/absent/first.so,stop 0x10/0x1", .is_attached = true},
        {.is_per_cpu = true, .is_snapshots = true},
        {.is_per_cpu = true, .is_system_wide = true, .traces_kernel = true},
        {.is_per_cpu = true, .traces_kernel = true, .skips_user = true},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(styles); i++) {
        struct ptrail_recording *recording = load_sample(styles[i]);
        remove_tree(scratch_path("perf.data"));
        remove_tree(scratch_path("lib"));
        char *path;
        assert_ok(ptrail_recording_save(recording, in_folder(""), NULL, &path));
        assert_string_equal(path, in_folder("trace.json"));
        assert_folder_holds(recording);
        free(path);
        ptrail_recording_release(recording);
    }
}

static void code_with_no_file_is_saved_as_elf(void **state) {
    (void)state;
    struct trace_script script = trace_script_read(
        "code 0x1001; nop; syscall; code 0x1001 500; syscall; code 0x9000; int3\n"
        "thread 1; header 100 0x1001; pgd -; gap; header 600 0x1001; pgd -; pge 0x9000; pgd -");
    assert_ok(ptrail_recording_save(script.recording, folder, NULL, NULL));
    assert_folder_holds(script.recording);
    struct ptrail_recording *saved = load_recording(folder, NULL);
    assert_string_equal(list_instructions(saved, 1), list_instructions(script.recording, 1));
    ptrail_recording_release(saved);
    trace_script_deinit(&script);
}

static void endings_coverage_names_and_any_history_of_code_are_kept(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed < 14; seed++) {
        struct ptrail_recording *recording = sample_live_recording(seed, seed * seed);
        assert_int_equal(recording->stops.count, 2);
        assert_memory_equal(recording->stops.items, ((uint64_t[]){10, 25, 30, 40}), 32);
        assert_ok(ptrail_recording_save(recording, folder, NULL, NULL));
        assert_folder_holds(recording);
        ptrail_recording_release(recording);
    }
}

static void the_version_rises_only_for_what_the_first_release_would_misread(void **state) {
    (void)state;
    struct ptrail_recording *recordings[] = {
        load_sample((struct sample_perf){0}), sample_live_recording(1, 5),
        load_sample((struct sample_perf){.filters = "stop 0x1/0x1"}), sample_live_recording(1, 50)};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(recordings); i++) {
        assert_ok(ptrail_recording_save(recordings[i], folder, NULL, NULL));
        assert_non_null(strstr(read_file(in_folder("trace.json"), NULL),
                               scratch_format("\"ptrailVersion\": %zu,", 1 + i / 2)));
        ptrail_recording_release(recordings[i]);
    }
}

static void generated_code_takes_few_files_and_room_for_what_changed(void **state) {
    (void)state;
    enum { CHANGES = 5000, BYTES_EACH = 200 };
    struct ptrail_recording *recording = sample_live_recording(1, CHANGES);
    assert_ok(ptrail_recording_save(recording, folder, NULL, NULL));
    glob_t files;
    size_t total = 0;
    assert_int_equal(glob(in_folder("*/*"), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct stat status;
        assert_int_equal(stat(files.gl_pathv[i], &status), 0);
        total += (size_t)status.st_size;
    }
    assert_in_range(files.gl_pathc, 1, 20);
    assert_in_range(total, CHANGES, CHANGES * BYTES_EACH);
    globfree(&files);
    ptrail_recording_release(recording);
}

static void values_are_private_and_stay_only_if_asked_for(void **state) {
    (void)state;
    struct ptrail_recording *recording = sample_live_recording(1, 1);
    assert_ok(ptrail_value_log_create(&recording->values));
    struct ptrail_value_log *log = recording->values;
    assert_ok(ptrail_data_adopt(calloc(1, PTRAIL_VALUE_CHUNK_SIZE), PTRAIL_VALUE_CHUNK_SIZE,
                                &log->chunks));
    assert_ok(ptrail_data_copy("", 0, &log->layouts));
    log->memory = ptrail_data_retain(log->layouts);
    const struct ptrail_save_options with_values = {.with_values = true};
    const char *file = in_folder("values.ptrail");
    for (int round = 0; round < 2; round++) {
        struct stat status;
        assert_ok(ptrail_recording_save(recording, folder, &with_values, NULL));
        assert_int_equal(stat(file, &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
        assert_int_equal(chmod(file, 0644), 0);
    }
    for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
        struct ptrail_recording *saved = load_recording(folder, NULL);
        assert_int_equal(!saved->values, is_damaged);
        assert_int_equal(count_warnings(saved, "has no values"), is_damaged);
        ptrail_recording_release(saved);
        write_text(file, "damage");
    }
    assert_ok(ptrail_recording_save(recording, folder, NULL, NULL));
    assert_int_equal(count_matches(file), 0);
    ptrail_recording_release(recording);
}

static void a_missing_module_can_be_supplied_after_saving(void **state) {
    (void)state;
    struct ptrail_recording *whole = load_sample((struct sample_perf){0});
    struct ptrail_recording *lacking = load_recording(scratch_path("perf.data"), NULL);
    assert_ok(ptrail_recording_save(lacking, folder, NULL, NULL));
    struct ptrail_recording *mended = load_recording(folder, scratch_path("lib"));
    assert_int_equal(count_warnings(lacking, "first.so"), 1);
    assert_same_recording(mended, whole);
    ptrail_recording_release(whole);
    ptrail_recording_release(lacking);
    ptrail_recording_release(mended);
}

static void compact_keeps_only_the_switches_that_bound_our_threads(void **state) {
    (void)state;
    struct trace_script script = trace_script_read(
        "code 0x1000; a: syscall; untraced 1\n"
        "cpu 0; in 7 10; out 7 20; in 8 30; out 8 40; in 1 100; in 9 200; out 9 300; in 7 400\n"
        "header 110 -; pge a; pgd -; header 210 -; pge a; pgd -\n"
        "cpu 1; in 7 500; out 7 600; header 510 -; pge a; pgd -");
    assert_ok(ptrail_recording_save(script.recording, folder,
                                    &(struct ptrail_save_options){.compact = true}, NULL));
    struct ptrail_recording *saved = load_recording(folder, NULL);
    assert_int_equal(saved->cpus.count, 1);
    assert_int_equal(saved->cpus.items[0].switches.count, 3);
    assert_string_equal(list_instructions(saved, 1), "1000");
    ptrail_recording_release(saved);
    trace_script_deinit(&script);
}

static void no_name_leads_out_of_the_folder_or_onto_another_file(void **state) {
    (void)state;
    const char *const names[] = {"../../escaped",
                                 "/../../escaped",
                                 "..",
                                 "",
                                 "a",
                                 "a/b",
                                 "a",
                                 "1/a",
                                 "../trace.json",
                                 "caf\xe9",
                                 "\"\n",
                                 scratch_format("%0300d", 1),
                                 scratch_format("%05000d/x", 1)};
    struct ptrail_builder builder;
    size_t process;
    assert_ok(ptrail_builder_init(&builder));
    assert_ok(ptrail_builder_add_process(&builder, 1, NULL, &process));
    for (uint64_t i = 0; i < PTRAIL_COUNT_OF(names); i++) {
        struct ptrail_data *code;
        assert_ok(ptrail_data_copy(&i, 1, &code));
        assert_ok(add_sample_code(&builder, process, names[i], code, i, 0));
        ptrail_data_release(code);
    }
    struct ptrail_recording *recording;
    assert_ok(ptrail_builder_finish(&builder, &recording));
    ptrail_builder_deinit(&builder);
    assert_ok(ptrail_recording_save(recording, folder, NULL, NULL));
    ptrail_recording_release(recording);

    assert_int_equal(count_matches(scratch_path("out/*")), 1);
    assert_int_equal(count_matches(scratch_path("out/deep/*")), 1);
    struct ptrail_recording *saved = load_recording(folder, NULL);
    for (uint64_t i = 0; i < PTRAIL_COUNT_OF(names); i++) {
        const struct ptrail_mapping *mapping = ptrail_space_find(saved->spaces.items[0], i);
        uint8_t byte;
        assert_ok(ptrail_data_read(mapping->module->data, mapping->offset, 1, &byte));
        assert_int_equal(byte, i);
    }
    ptrail_recording_release(saved);
}

static void links_in_the_folder_are_not_followed(void **state) {
    (void)state;
    struct ptrail_recording *recording = load_sample((struct sample_perf){0});
    const char *outside = write_text(scratch_path("out/side/file"), "mine");
    write_text(in_folder("notes"), "mine");
    assert_int_equal(symlink(outside, in_folder("trace.json")), 0);
    assert_int_equal(symlink(scratch_path("out/side"), in_folder("threads")), 0);
    assert_fails(ptrail_recording_save(recording, folder, NULL, NULL), "symbolic link");
    remove_tree(in_folder("threads"));
    assert_ok(ptrail_recording_save(recording, folder, NULL, NULL));
    assert_int_equal(count_matches(scratch_path("out/side/*")), 1);
    assert_string_equal(read_file(outside, NULL), "mine");
    assert_string_equal(read_file(in_folder("notes"), NULL), "mine");
    ptrail_recording_release(recording);
}

static bool stop_at_once(void *context, const char *task, uint64_t done, uint64_t total) {
    (void)context, (void)task, (void)total;
    return !done;
}

static void a_failed_save_leaves_the_earlier_bundle_whole(void **state) {
    (void)state;
    struct trace_script earlier = trace_script_read("code 0x1000; nop; thread 10; header 1 0x1000");
    struct ptrail_recording *later = load_sample((struct sample_perf){0});
    assert_ok(ptrail_recording_save(earlier.recording, folder, NULL, NULL));

    /* This fails after the first thread's file has been replaced. */
    write_text(in_folder("threads/20.intelpt_trace/in the way"), "");
    assert_fails(ptrail_recording_save(later, folder, NULL, NULL), "couldn't write to the file");
    assert_folder_holds(earlier.recording);
    remove_tree(in_folder("threads/20.intelpt_trace"));

    const struct ptrail_save_options stopped = {.progress.report = stop_at_once};
    assert_fails(ptrail_recording_save(later, folder, &stopped, NULL), "interrupted");
    assert_folder_holds(earlier.recording);

    struct rlimit limit;

    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max}), 0);
    struct ptrail_error *error = ptrail_recording_save(later, folder, NULL, NULL);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_fails(error, "File too large");
    assert_folder_holds(earlier.recording);
    ptrail_recording_release(later);
    trace_script_deinit(&earlier);
}

static void saving_where_it_was_loaded_from_leaves_its_files_in_place(void **state) {
    (void)state;
    struct ptrail_recording *recording = load_sample((struct sample_perf){0});
    assert_ok(ptrail_recording_save(recording, folder, NULL, NULL));
    struct ptrail_recording *loaded = load_recording(folder, NULL);
    struct stat before, after;
    assert_int_equal(stat(in_folder("threads/10.intelpt_trace"), &before), 0);
    assert_ok(ptrail_recording_save(loaded, folder, NULL, NULL));
    assert_int_equal(stat(in_folder("threads/10.intelpt_trace"), &after), 0);
    assert_int_equal(before.st_ino, after.st_ino);
    assert_folder_holds(loaded);
    ptrail_recording_release(loaded);
    ptrail_recording_release(recording);
}

/* Users have bundles like this one. Never change it: add another for a new version. */
static const char VERSION_1[] =
    "{'type': 'intel-pt', 'ptrailVersion': 1, 'kernel': null,"
    " 'cpuInfo': {'family': 6, 'model': 143, 'stepping': 8, 'vendor': 'GenuineIntel'},"
    " 'tscPerfZeroConversion': {'timeMult': 1, 'timeShift': 1, 'timeZero': '5'},"
    " 'timingPackets': {'mtcPeriod': 3, 'nominalRatio': 20, 'tscCtcDenominator': 2,"
    "                   'tscCtcNumerator': 100},"
    " 'cpus': [{'id': 2, 'contextSwitchTrace': 'switches', 'gaps': [1], 'iptTrace': 'packets'}],"
    " 'processes': [{'pid': 7, 'triple': null, 'threads': [{'name': 'main', 'tid': 7}],"
    "   'modules': [{'file': 'a', 'id': 4, 'loadAddress': '0x1000', 'systemPath': '/a'}],"
    "   'otherModules': [{'id': 9, 'loadAddress': '0x4000', 'missing': 'why', 'systemPath': '/b'}],"
    "   'spaces': [[{'start': '0x4000', 'end': '0x4001', 'module': 4, 'offset': '0x1000'}],"
    "              [{'start': '0x4000', 'end': '0x5000', 'module': 9, 'offset': '0x0'}]],"
    "   'epochs': [{'fromTsc': 0, 'space': 1}, {'fromTsc': 50, 'space': 0}]}]}";

static void format_version_1_stays_readable(void **state) {
    (void)state;
    const uint32_t switches[][8] = {{15, 32 << 16, 0, 0, 7, 7, 10},
                                    {2, 32 << 16},
                                    {118, 32 << 16, 31},
                                    {15, 32 << 16 | 0x2000, 0, 0, 7, 7, 21}};
    write_file(in_folder("switches"), switches, sizeof switches);
    write_text(in_folder("packets"), "123456789");
    sample_elf_write(in_folder("a"), 1, "a", 1);
    struct ptrail_recording *recording =
        load_recording(write_text(in_folder("trace.json"), VERSION_1), NULL);
    char *found = describe_recording(recording);
    assert_string_equal(found, "kind 1, Intel 6 143 8\n"
                               "clock 1 1 5, timing 100/2 3 20\n"
                               "process 7 - with 2 modules\n"
                               " from 0\n"
                               "  4000-5000 /b at 4000\n"
                               " from 50\n"
                               "  4000-4001 /a at 1000 1 bytes with CRC e8b7be43\n"
                               " thread 7 main\n"
                               "cpu 2 9 bytes with CRC cbf43926 gap 1\n"
                               " in 7/7 at 10\n"
                               " lost 0/0 at 10\n"
                               " out 7/7 at 31\n");
    assert_int_equal(count_warnings(recording, "no code for /b (why)"), 1);
    free(found);
    ptrail_recording_release(recording);
}

#define TEST(name) cmocka_unit_test_setup(name, empty_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_kind_of_recording_reopens_the_same_with_its_sources_gone),
        TEST(code_with_no_file_is_saved_as_elf),
        TEST(endings_coverage_names_and_any_history_of_code_are_kept),
        TEST(the_version_rises_only_for_what_the_first_release_would_misread),
        TEST(generated_code_takes_few_files_and_room_for_what_changed),
        TEST(values_are_private_and_stay_only_if_asked_for),
        TEST(a_missing_module_can_be_supplied_after_saving),
        TEST(compact_keeps_only_the_switches_that_bound_our_threads),
        TEST(no_name_leads_out_of_the_folder_or_onto_another_file),
        TEST(links_in_the_folder_are_not_followed),
        TEST(a_failed_save_leaves_the_earlier_bundle_whole),
        TEST(saving_where_it_was_loaded_from_leaves_its_files_in_place),
        TEST(format_version_1_stays_readable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
