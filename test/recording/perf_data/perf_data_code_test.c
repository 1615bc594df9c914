/* Which code a perf.data file is decoded with. */
#include "recording/bundle/save.h"
#include "support/check.h"
#include "support/sample_elf.h"
#include "support/sample_recording.h"
#include "support/scratch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

/* One thread, which enters code at given addresses and leaves by a system call or a trap. */
static struct sample_perf perf;
static struct encoder packets;

#define MISSING(address16) "(no memory mapped at this address: 0x" address16 ")"

static int begin(void **state) {
    (void)state;
    remove_tree(scratch_path(""));
    perf = (struct sample_perf){.pid = 1, .tid = 1, .ns = 100};
    return setenv("HOME", scratch_path("home"), true) || unsetenv("PERF_BUILDID_DIR");
}

/* So many one-byte NOPs and a system call. */
static const char *write_library(const char *name, uint8_t id, size_t nops) {
    static const char code[] = "\x90\x90\x90\x90\x0f\x05";
    return sample_elf_write(scratch_path(name), id, code + 4 - nops, nops + 2);
}

static void map(const char *path, uint8_t id, uint64_t address) {
    perf.ns += 100;
    sample_perf_map(&perf, path, address, 0x1000, SAMPLE_CODE_OFFSET);
    if (id)
        sample_perf_build_id(&perf, path, sample_build_id(id));
}

static void enter(uint64_t address) {
    encode_address(&packets, ppt_tip_pge, address, 0);
    encode_address(&packets, ppt_tip_pgd, 0, 0);
}

static void run_later(uint64_t address) {
    encode_header(&packets, perf.ns += 100, 0);
    enter(address);
}

static const char *finish_as(const char *name) {
    sample_perf_trace(&perf, 0, packets.bytes.items, packets.bytes.count);
    free(packets.bytes.items);
    packets = (struct encoder){0};
    return sample_perf_write(&perf, scratch_path(name));
}

static void assert_lists(const char *path, const char *search_path, const char *instructions,
                         const char *warning) {
    struct ptrail_recording *recording = load_recording(path, search_path);
    assert_string_equal(list_instructions(recording, 1), instructions);
    assert_int_equal(count_warnings(recording, warning ? warning : ""), warning != NULL);
    ptrail_recording_release(recording);
}

static void a_position_independent_program_lies_where_its_code_segment_says(void **state) {
    (void)state;
    map(write_library("program", 1, 1), 1, 0x55d0c7e43000);
    run_later(0x55d0c7e43000);
    struct ptrail_recording *recording = load_recording(finish_as("perf.data"), NULL);
    assert_string_equal(list_instructions(recording, 1), "55d0c7e43000 55d0c7e43001");
    assert_int_equal(recording->modules.items[0]->bias, 0x55d0c7e43000 - SAMPLE_CODE_ADDRESS);
    ptrail_recording_release(recording);
}

static void reuse_an_address(void) {
    map(write_library("steady", 3, 0), 3, 0x9000);
    map(write_library("first", 1, 1), 1, 0x5000);
    run_later(0x5000);
    map(write_library("second", 2, 2), 2, 0x5000);
    run_later(0x5000);
    run_later(0x9000);
}

static void a_reused_address_decodes_as_the_library_that_was_there(void **state) {
    (void)state;
    reuse_an_address();
    assert_lists(finish_as("perf.data"), NULL, "5000 5001 5000 5001 5002 9000", NULL);
}

static void with_no_time_a_reused_address_is_not_guessed(void **state) {
    (void)state;
    perf.lacks_times = true;
    reuse_an_address();
    struct ptrail_recording *recording = load_recording(finish_as("perf.data"), NULL);
    const char *listed = list_instructions(recording, 1);
    assert_null(strstr(listed, "5001"));
    assert_non_null(strstr(listed, ") 9000"));
    assert_int_equal(count_warnings(recording, "both mapped at 0x5000"), 1);
    ptrail_recording_release(recording);
}

static void the_vdso_comes_from_the_cache_and_travels_with_a_bundle(void **state) {
    (void)state;
    const char *id = sample_build_id(7), *bundle = scratch_path("bundle");
    write_library(scratch_format("home/.debug/.build-id/%.2s/%s/vdso", id, id + 2), 7, 1);
    map("[vdso]", 7, 0x7ffd00000000);
    run_later(0x7ffd00000000);
    struct ptrail_recording *recording = load_recording(finish_as("perf.data"), NULL);
    assert_ok(ptrail_recording_save(recording, bundle, NULL, NULL));
    ptrail_recording_release(recording);
    remove_tree(scratch_path("home"));
    assert_lists(bundle, NULL, "7ffd00000000 7ffd00000001", NULL);
    assert_lists(scratch_path("perf.data"), NULL, MISSING("00007ffd00000000"),
                 "no code for [vdso]");
}

static void generated_code_costs_only_its_own_instructions(void **state) {
    (void)state;
    map(write_library("host", 1, 0), 1, 0x5000);
    for (uint64_t address = 0x10000; address < 0x20000; address += 0x1000)
        map("//anon", 0, address);
    run_later(0x5000);
    enter(0x10000);
    enter(0x5000);
    assert_lists(finish_as("perf.data"), NULL, "5000 " MISSING("0000000000010000") " 5000",
                 "no code for //anon");
}

static void a_real_breakpoint_instruction_is_listed(void **state) {
    (void)state;
    map(sample_elf_write(scratch_path("trap"), 1, "\x90\xcc\x0f\x05", 4), 1, 0x5000);
    run_later(0x5000);
    enter(0x5002);
    assert_lists(finish_as("perf.data"), NULL, "5000 5001 5002", NULL);
}

static void another_build_is_passed_over_for_the_right_one(void **state) {
    (void)state;
    const char *id = sample_build_id(1), *library = write_library("usr/lib.so", 2, 0);
    map(library, 1, 0x5000);
    run_later(0x5000);
    const char *path = finish_as("perf.data"), *search_path = scratch_path("search");
    write_library("search/lib.so", 3, 0);
    assert_lists(path, search_path, MISSING("0000000000005000"), "is another build");
    const char *const places[] = {"search/lib.so", scratch_format("search%s", library),
                                  scratch_format("search/.build-id/%.2s/%s", id, id + 2),
                                  scratch_format("home/.debug/.build-id/%.2s/%s/elf", id, id + 2)};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(places); i++) {
        const char *copy = write_library(places[i], 1, 1);
        assert_lists(path, search_path, "5000 5001", NULL);
        remove_tree(copy);
    }
}

static void with_no_build_id_only_the_very_file_is_trusted(void **state) {
    (void)state;
    const char *library = write_library("lib.so", 0, 1), *other = write_library("other", 0, 0);
    map(library, 0, 0x5000);
    run_later(0x5000);
    const char *path = finish_as("perf.data");
    assert_lists(path, NULL, "5000 5001", NULL);
    assert_int_equal(utime(path, &(struct utimbuf){0, 1000}), 0);
    assert_lists(path, NULL, MISSING("0000000000005000"), "newer than the recording");
    assert_int_equal(rename(other, library), 0);
    assert_lists(path, NULL, MISSING("0000000000005000"), "not the file that was mapped");
    write_library("search/lib.so", 0, 1);
    assert_lists(path, scratch_path("search"), "5000 5001", NULL);
}

static void filters_hold_wherever_their_file_is_mapped(void **state) {
    (void)state;
    const char *library = write_library("a, b@c.so", 1, 4);
    perf.filters = scratch_format("filter 0x1001/0x3@%s,stop 0x1002/0x1@%s, filter 0x9000/0x1",
                                  library, library);
    map(library, 1, 0x5000);
    map(write_library("other", 2, 4), 2, 0x6000);
    map(library, 1, 0x7000);
    run_later(0x5001);
    struct ptrail_recording *recording = load_recording(finish_as("perf.data"), NULL);
    const char *traced = "";
    for (uint64_t address = 0; address < 0x10000; address++)
        if (ptrail_space_is_traced(recording->spaces.items[0], address))
            traced = scratch_format("%s %x", traced, (unsigned)address);
    assert_string_equal(traced, " 5001 5003 7001 7003 9000");
    ptrail_recording_release(recording);
}

static void a_filter_that_cannot_be_read_is_refused(void **state) {
    (void)state;
    perf.filters = "filter main@/bin/ls";
    run_later(0x5000);
    struct ptrail_recording *recording;
    assert_fails(ptrail_recording_load(finish_as("perf.data"), NULL, &recording),
                 "what it traced is unknown: filter main@/bin/ls");
}

static void a_jit_dump_earns_a_hint_until_it_is_injected(void **state) {
    for (int is_injected = 0; is_injected < 2; is_injected++) {
        begin(state);
        map(write_library(is_injected ? "jitted-1-1.so" : "host", 1, 0), 1, 0x5000);
        map("/home/jit-1.dump", 0, 0x6000);
        run_later(0x5000);
        assert_lists(finish_as("perf.data"), NULL, "5000",
                     is_injected ? NULL : "perf inject --jit");
    }
}

static void assert_names(const char *path, const char *search_path, const char *warning) {
    struct ptrail_recording *recording = load_recording(path, search_path);
    const struct ptrail_symbol *symbol =
        ptrail_space_find_symbol(recording->spaces.items[0], 0x10008);
    assert_string_equal(symbol ? symbol->name : "", warning ? "" : "JS:*f a.js:1");
    assert_int_equal(count_warnings(recording, warning ? warning : "no names"), warning != NULL);
    ptrail_recording_release(recording);
}

static void a_perf_map_names_generated_code_only_for_the_run_that_wrote_it(void **state) {
    (void)state;
    enum { HOUR = 3600, BEYOND_ALL_PIDS = 1 << 23 };
    perf.pid = perf.tid = BEYOND_ALL_PIDS + (uint32_t)getpid();
    sample_perf_name(&perf, "node", true);
    map("//anon", 0, 0x10000);
    run_later(0x10000);
    const char *name = scratch_format("perf-%u.map", perf.pid), *path = finish_as("perf.data"),
               *map = write_text(scratch_format("/tmp/%s", name), "10000 10 JS:*f a.js:1\n"),
               *copy = write_text(scratch_path(name), read_file(map, NULL));
    assert_names(path, NULL, NULL);
    assert_int_equal(utime(map, &(struct utimbuf){0, time(NULL) - HOUR}), 0);
    assert_names(path, NULL, "written before the traced process ran");
    assert_int_equal(utime(map, NULL), 0);
    assert_int_equal(utime(path, &(struct utimbuf){0, time(NULL) - HOUR}), 0);
    assert_names(path, NULL, "written after the traced process ran");
    assert_names(path, scratch_path(""), NULL);
    /* Only root can give a file away. */
    if (!chown(map, 12345, 12345))
        assert_names(path, NULL, "belongs to user 12345");
    assert_int_equal(unlink(map) || symlink(copy, map), 0);
    assert_names(path, NULL, "is a symbolic link");
    assert_int_equal(unlink(map), 0);
}

#define TEST(name) cmocka_unit_test_setup(name, begin)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_position_independent_program_lies_where_its_code_segment_says),
        TEST(a_reused_address_decodes_as_the_library_that_was_there),
        TEST(with_no_time_a_reused_address_is_not_guessed),
        TEST(the_vdso_comes_from_the_cache_and_travels_with_a_bundle),
        TEST(generated_code_costs_only_its_own_instructions),
        TEST(a_real_breakpoint_instruction_is_listed),
        TEST(another_build_is_passed_over_for_the_right_one),
        TEST(with_no_build_id_only_the_very_file_is_trusted),
        TEST(filters_hold_wherever_their_file_is_mapped),
        TEST(a_filter_that_cannot_be_read_is_refused),
        TEST(a_jit_dump_earns_a_hint_until_it_is_injected),
        TEST(a_perf_map_names_generated_code_only_for_the_run_that_wrote_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
