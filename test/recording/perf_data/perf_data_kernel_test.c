/* The kernel's code and names in a perf.data file, over time, and in a bundle saved from it. */
#include "recording/bundle/save.h"
#include "support/check.h"
#include "support/sample_elf.h"
#include "support/sample_recording.h"
#include "support/scratch.h"

#include <stdlib.h>

#define TEXT UINT64_C(0xffffffffb9600000)
#define CODE (TEXT + SAMPLE_CODE_ADDRESS)

static struct sample_perf perf;

static int begin(void **state) {
    (void)state;
    remove_tree(scratch_path(""));
    perf = (struct sample_perf){.pid = 1, .tid = 1, .traces_kernel = true};
    sample_perf_map(&perf, "[kernel.kallsyms]_text", TEXT, 1 << 24, TEXT);
    sample_perf_build_id(&perf, "[kernel.kallsyms]", sample_build_id(1));
    return 0;
}

static void write_copy(const char *code, const char *kallsyms) {
    sample_elf_write_at(scratch_path("recorded/kcore_dir/kcore"), CODE, code, strlen(code));
    write_text(scratch_path("recorded/kcore_dir/kallsyms"), kallsyms);
}

/* Gives the recording as a bundle of it has it, which must be the same. */
static struct ptrail_recording *load(const char *warning) {
    sample_perf_trace(&perf, 0, "", 1);
    sample_perf_write(&perf, scratch_path("recorded/data"));
    struct ptrail_recording *recording =
        load_recording(scratch_path("recorded"), scratch_path("search"));
    assert_int_equal(count_warnings(recording, warning ? warning : ""), warning != NULL);
    assert_ok(ptrail_recording_save(recording, scratch_path("bundle"), NULL, NULL));
    struct ptrail_recording *saved = load_recording(scratch_path("bundle"), NULL);
    assert_same_recording(saved, recording);
    assert_int_equal(count_warnings(saved, "no code"), count_warnings(recording, "no code"));
    ptrail_recording_release(recording);
    return saved;
}

/* The name and the bytes that there are at an offset in the code, as "name: bytes". */
static const char *look_in(const struct ptrail_process *process, uint64_t tsc, uint64_t offset) {
    size_t begun = PTRAIL_COUNT_UP_TO(process->epochs.items, process->epochs.count, from_tsc, tsc);
    const struct ptrail_space *space = process->epochs.items[begun - 1].space;
    const struct ptrail_symbol *symbol = ptrail_space_find_symbol(space, CODE + offset);
    uint8_t bytes[4];
    size_t count;
    assert_ok(ptrail_space_read(space, CODE + offset, sizeof bytes, bytes, &count));
    return scratch_format("%s: %.*s", symbol ? symbol->name : "", (int)count, (char *)bytes);
}

static const char *look(const struct ptrail_recording *recording, uint64_t tsc, uint64_t offset) {
    return look_in(&recording->processes.items[0], tsc, offset);
}

static void with_no_image_the_kernel_is_missing(void **state) {
    (void)state;
    struct ptrail_recording *recording = load("no code for [kernel.kallsyms]");
    assert_int_equal(recording->kernel_code, PTRAIL_KERNEL_CODE_MISSING);
    assert_string_equal(look(recording, 0, 0), ": ");
    ptrail_recording_release(recording);
}

static void a_patch_tells_what_an_image_on_disk_held_before_it_too(void **state) {
    (void)state;
    sample_elf_write(scratch_path("search/vmlinux"), 1, "abcd", 4);
    perf.ns = 100;
    sample_perf_patch(&perf, CODE + 1, 2, 2, "BCxy");
    struct ptrail_recording *recording = load("patches its code");
    assert_int_equal(recording->kernel_code, PTRAIL_KERNEL_CODE_ON_DISK);
    assert_true(recording->modules.items[0]->may_have_changed);
    assert_string_equal(look(recording, 99, 0), ": aBCd");
    assert_string_equal(look(recording, 100, 0), ": axyd");
    ptrail_recording_release(recording);
}

static void patches_apply_in_the_order_of_time_and_keep_their_names(void **state) {
    (void)state;
    write_copy("abcdefgh", "ffffffffb9603000 T _text\nffffffffb9603000 T first\n"
                           "ffffffffb9603004 t second\t[module]\nffffffffb9603006 d data\n");
    perf.ns = 200;
    sample_perf_patch(&perf, CODE + 1, 2, 2, "xcYZ");
    perf.ns = 100;
    sample_perf_patch(&perf, CODE + 1, 1, 1, "bx");
    struct ptrail_recording *recording = load(NULL);
    assert_int_equal(recording->kernel_code, PTRAIL_KERNEL_CODE_COPIED);
    assert_string_equal(look(recording, 0, 1), "first: bcde");
    assert_string_equal(look(recording, 100, 1), "first: xcde");
    assert_string_equal(look(recording, 200, 1), "first: YZde");
    assert_string_equal(look(recording, 200, 5), "second: fgh");
    assert_string_equal(look(recording, 200, 6), ": gh");
    ptrail_recording_release(recording);
}

static void a_process_gets_only_the_patches_that_it_can_have_seen(void **state) {
    (void)state;
    enum { PROCESSES = 20, PATCHES = 10 };
    remove_tree(scratch_path(""));
    perf = (struct sample_perf){.is_per_cpu = true, .is_system_wide = true, .traces_kernel = true};
    write_copy("a", "ffffffffb9603000 T first\n");
    for (uint32_t pid = 1, count = 0; pid <= PROCESSES; pid++) {
        perf.pid = perf.tid = pid;
        perf.ns += 10;
        sample_perf_switch(&perf, false);
        for (int i = 0; i < PATCHES; i++, count++) {
            perf.ns += 10;
            sample_perf_patch(&perf, CODE, 1, 1, count % 2 ? "ba" : "ab");
        }
        perf.ns += 10;
        sample_perf_switch(&perf, true);
    }
    struct ptrail_recording *recording = load(NULL);
    assert_int_equal(recording->processes.count, PROCESSES);
    assert_int_equal(recording->kernel.epochs.count, PROCESSES * PATCHES + 1);
    for (size_t process = 0; process < PROCESSES; process++) {
        assert_in_range(recording->processes.items[process].epochs.count, PATCHES, PATCHES + 2);
        for (uint64_t i = 0; i <= PATCHES; i++)
            assert_string_equal(look_in(&recording->processes.items[process],
                                        10 * (process * (PATCHES + 2) + 1 + i), 0),
                                i % 2 ? "first: b" : "first: a");
    }
    ptrail_recording_release(recording);
}

static void a_patch_with_no_time_makes_its_bytes_unknown(void **state) {
    (void)state;
    write_copy("abcd", "ffffffffb9603000 T first\n");
    sample_perf_patch(&perf, CODE + 2, 1, 1, "cx");
    struct ptrail_recording *recording = load("does not tell when");
    assert_string_equal(look(recording, 0, 0), "first: ab");
    ptrail_recording_release(recording);
}

static void code_that_the_kernel_builds_is_followed_over_time(void **state) {
    (void)state;
    write_copy("textold!\xcc\xcc\xcc\xcc", "ffffffffb9603000 T first\n");
    sample_perf_symbol(&perf, CODE + 4, 4, "bpf_prog_0101010101010101_old", false);
    perf.ns = 100;
    sample_perf_symbol(&perf, CODE + 4, 4, "bpf_prog_0101010101010101_old", true);
    perf.ns = 200;
    sample_perf_symbol(&perf, CODE + 4, 4, "bpf_prog_0202020202020202_new", false);
    sample_perf_bpf(&perf, CODE + 4, 2, "new!");
    sample_perf_bpf(&perf, CODE + 4, 3, "not!");
    sample_perf_symbol(&perf, CODE + 8, 4, "ftrace_trampoline", false);
    perf.ns = 300;
    sample_perf_patch(&perf, CODE + 8, 0, 4, "jump");
    sample_perf_symbol(&perf, CODE + 4, 4, "bpf_trampoline_7", false);
    struct ptrail_recording *recording = load(NULL);
    assert_string_equal(look(recording, 0, 4), "bpf_prog_0101010101010101_old: old!");
    assert_string_equal(look(recording, 200, 4), "bpf_prog_0202020202020202_new: new!");
    assert_string_equal(look(recording, 200, 8), "ftrace_trampoline: ");
    assert_string_equal(look(recording, 300, 8), "ftrace_trampoline: jump");
    assert_string_equal(look(recording, 300, 4), "bpf_trampoline_7: ");
    ptrail_recording_release(recording);
}

static void hidden_addresses_are_named_as_the_reason_for_no_names(void **state) {
    (void)state;
    write_copy("abcd", "0000000000000000 T first\n0000000000000000 T second\n");
    ptrail_recording_release(load("kptr_restrict"));
}

#define TEST(name) cmocka_unit_test_setup(name, begin)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(with_no_image_the_kernel_is_missing),
        TEST(a_patch_tells_what_an_image_on_disk_held_before_it_too),
        TEST(patches_apply_in_the_order_of_time_and_keep_their_names),
        cmocka_unit_test(a_process_gets_only_the_patches_that_it_can_have_seen),
        TEST(a_patch_with_no_time_makes_its_bytes_unknown),
        TEST(code_that_the_kernel_builds_is_followed_over_time),
        TEST(hidden_addresses_are_named_as_the_reason_for_no_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
