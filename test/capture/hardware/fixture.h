/* A tracee and a hardware recorder for each test on the stand-in. */
#ifndef PTRAIL_TEST_CAPTURE_HARDWARE_FIXTURE_H
#define PTRAIL_TEST_CAPTURE_HARDWARE_FIXTURE_H

#include "capture/hardware/hardware.h"
#include "capture/hardware/stand_in.h"
#include "capture/hardware/tracee.h"

#include <string.h>

#define KIB UINT64_C(1024)
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

static struct tracee tracee;
static struct ptrail_recorder *recorder;

static struct ptrail_stop_listener listener;

static inline void subscribe(void *context, struct ptrail_stop_listener subscriber) {
    (void)context;
    listener = subscriber;
}

/* Each test calls this once it has described its machine. */
static inline const struct ptrail_recorder_methods *create_recorder(void) {
    struct ptrail_stop_hooks hooks = {subscribe};
    assert_ok(ptrail_hardware_create((uint64_t)tracee.pid, hooks, &recorder));
    return recorder->methods;
}

static inline void assert_nothing_is_open(void) {
    assert_int_equal(stand_in.locked, 0);
    for (size_t i = 0; i < stand_in.event_count; i++)
        assert_int_equal(stand_in.events[i].descriptor, -1);
}

static inline int set_up(void **state) {
    (void)state;
    memset(&stand_in, 0, sizeof stand_in);
    recorder = NULL;
    tracee = tracee_create();
    return 0;
}

static inline int tear_down(void **state) {
    (void)state;
    tracee_destroy(&tracee);
    if (recorder)
        recorder->methods->destroy(recorder);
    assert_nothing_is_open();
    return 0;
}

#endif
