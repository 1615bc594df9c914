#undef _FORTIFY_SOURCE /* it would define open() */
#include "capture/hardware/stand_in.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <intel-pt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define REAL(function) (__extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

enum { PAGE = 4096 };

struct stand_in stand_in;

static int refuse(int code) {
    errno = code;
    return -1;
}

static const struct stand_in_file recent_cpu[] = {
    {"intel_pt/type", "4711\n"},
    {"intel_pt/max_nonturbo_ratio", "26\n"},
    {"intel_pt/tsc_art_ratio", "216:2\n"},
    {"intel_pt/nr_addr_filters", "2\n"},
    {"caps/mtc", "1\n"},
    {"caps/mtc_periods", "249\n"},
    {"caps/psb_cyc", "1\n"},
    {"caps/psb_periods", "3f\n"},
    {"caps/ptwrite", "1\n"},
    {"format/mtc", "config:9\n"},
    {"format/mtc_period", "config:14-17\n"},
    {"format/psb_period", "config:24-27\n"},
    {"format/ptw", "config:12\n"},
    {"format/tsc", "config:10\n"},
    {"/proc/cpuinfo", "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\n"
                      "model name\t: 12th Gen\nmodel\t\t: 154\nstepping\t: 3\n"
                      "flags\t\t: fpu intel_pt sha_ni\n\nprocessor\t: 1\nmodel\t\t: 1\n"},
    {NULL},
};

static const struct stand_in_file *find_among(const struct stand_in_file *file, const char *path) {
    for (size_t length = strlen(path); file->path; file++)
        if (length >= strlen(file->path) && !strcmp(path + length - strlen(file->path), file->path))
            return file;
    return NULL;
}

static const struct stand_in_file *find_file(const char *path) {
    static const struct stand_in_file forbidding[] = {{"perf_event_paranoid", "3\n"}, {NULL}};
    if (getenv("STAND_IN_FORBIDS") && find_among(forbidding, path))
        return forbidding;
    const struct stand_in_file *file = find_among(stand_in.files, path);
    return file ? file : find_among(recent_cpu, path);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */

EXPORTED int open(const char *path, int flags, ...) {
    va_list list;
    va_start(list, flags);
    mode_t mode = va_arg(list, mode_t);
    va_end(list);
    const struct stand_in_file *file = find_file(path);
    if (!file)
        return REAL(open)(path, flags, mode);
    if (!file->text)
        return refuse(ENOENT);
    int descriptor = memfd_create("stand-in", MFD_CLOEXEC);
    if (pwrite(descriptor, file->text, strlen(file->text), 0) < 0)
        abort();
    return descriptor;
}

EXPORTED FILE *fopen(const char *path, const char *mode) {
    if (!find_file(path))
        return REAL(fopen)(path, mode);
    int descriptor = open(path, O_RDONLY);
    return descriptor < 0 ? NULL : fdopen(descriptor, mode);
}

static uint64_t capability(const char *path) {
    const char *text = find_file(path)->text;
    return text ? strtoull(text, NULL, 16) : 0;
}

/* `config` has the layout of the IA32_RTIT_CTL register. */
static bool is_valid(const struct perf_event_attr *attributes) {
    enum { MTC = 1 << 9, TSC = 1 << 10, PTW = 1 << 12, MTC_PERIOD = 14, PSB_PERIOD = 24 };
    uint64_t config = attributes->config;
    uint64_t mtc_period = config >> MTC_PERIOD & 15, psb_period = config >> PSB_PERIOD & 15;
    if (config & ~(uint64_t)(MTC | TSC | PTW | 15 << MTC_PERIOD | 15 << PSB_PERIOD))
        return false;
    if (psb_period &&
        !(capability("caps/psb_cyc") && capability("caps/psb_periods") >> psb_period & 1))
        return false;
    if ((config & MTC || mtc_period) &&
        !(capability("caps/mtc") && capability("caps/mtc_periods") >> mtc_period & 1))
        return false;
    return !(config & PTW) || capability("caps/ptwrite");
}

static long open_event(const struct perf_event_attr *attributes, int subject, int cpu, int group,
                       unsigned long flags) {
    if (attributes->type == STAND_IN_PMU_TYPE) {
        if (getenv("STAND_IN_FORBIDS"))
            return refuse(EACCES);
        if (stand_in.open_errno || !is_valid(attributes))
            return refuse(stand_in.open_errno ? stand_in.open_errno : EINVAL);
        /* The PMU is exclusive: it serves one event for a thread. */
        if (cpu == -1 && stand_in_find(subject, -1))
            return refuse(EBUSY);
    }
    struct perf_event_attr dummy = *attributes;
    dummy.type = PERF_TYPE_SOFTWARE;
    dummy.config = PERF_COUNT_SW_DUMMY;
    dummy.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (attributes->type == STAND_IN_PMU_TYPE && attributes->inherit) {
        dummy.context_switch = dummy.sample_id_all = 1;
        dummy.sample_type = PERF_SAMPLE_TIME;
    }
    long descriptor = REAL(syscall)(SYS_perf_event_open, &dummy, subject, cpu, group, flags);
    if (descriptor >= 0)
        stand_in.events[stand_in.event_count++] =
            (struct stand_in_event){(int)descriptor, *attributes, subject, cpu, flags};
    return descriptor;
}

EXPORTED long syscall(long number, ...) {
    va_list list;
    va_start(list, number);
    const struct perf_event_attr *first = va_arg(list, void *);
    long rest[5];
    for (size_t i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    /* Beside Intel PT events, that takes in the one from which lldb-server reads the clock. */
    if (number == SYS_perf_event_open && !first->context_switch)
        return open_event(first, (int)rest[0], (int)rest[1], (int)rest[2], (unsigned long)rest[3]);
    return REAL(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

static struct stand_in_event *event_of(int descriptor) {
    for (size_t i = stand_in.event_count; descriptor >= 0 && i--;)
        if (stand_in.events[i].descriptor == descriptor)
            return &stand_in.events[i];
    return NULL;
}

static void *lock_zeros(size_t size) {
    if (stand_in.lock_limit && stand_in.locked + size > stand_in.lock_limit) {
        errno = EPERM;
        return NULL;
    }
    stand_in.locked += size;
    return REAL(mmap)(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *map_first_page(struct stand_in_event *event, int protection) {
    if (!(event->page = lock_zeros(PAGE)))
        return NULL;
    event->real_page =
        REAL(mmap)(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, event->descriptor, 0);
    event->page->cap_user_time = event->page->cap_user_time_zero = !stand_in.has_no_clock;
    event->page->data_offset = PAGE;
    event->page->time_mult = STAND_IN_TIME_MULT;
    event->page->time_shift = STAND_IN_TIME_SHIFT;
    return mprotect(event->page, PAGE, protection) ? NULL : event->page;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int descriptor,
                    off_t offset) {
    struct stand_in_event *event = flags & MAP_SHARED ? event_of(descriptor) : NULL;
    if (!event)
        return REAL(mmap)(address, size, protection, flags, descriptor, offset);
    void *mapping = NULL;
    errno = EINVAL;
    if (!offset && size == PAGE && !(event->cpu == -1 && event->attributes.inherit))
        mapping = map_first_page(event, protection);
    /* A writable ring would stop tracing once it is full. */
    else if (offset && event->page && event->page->aux_offset == (uint64_t)offset &&
             event->page->aux_size == size && !(size & (size - 1)) && protection == PROT_READ &&
             (mapping = event->aux = lock_zeros(size))) {
        event->aux_size = size;
        event->is_enabled = !event->attributes.disabled;
    }
    return mapping ? mapping : MAP_FAILED;
}

EXPORTED int munmap(void *address, size_t size) {
    for (size_t i = 0; i < stand_in.event_count; i++) {
        struct stand_in_event *event = &stand_in.events[i];
        if (address == event->aux) {
            event->aux = NULL;
            stand_in.locked -= size;
        } else if (address == event->page) {
            REAL(munmap)(event->real_page, 2 * PAGE);
            event->page = NULL;
            stand_in.locked -= size;
        }
    }
    return REAL(munmap)(address, size);
}

EXPORTED int close(int descriptor) {
    struct stand_in_event *event = event_of(descriptor);
    if (event)
        event->descriptor = -1;
    return REAL(close)(descriptor);
}

EXPORTED int fcntl(int descriptor, int command, ...) {
    va_list list;
    va_start(list, command);
    void *argument = va_arg(list, void *);
    va_end(list);
    int result = REAL(fcntl)(descriptor, command, argument);
    struct stand_in_event *event = event_of(descriptor);
    if (event && command == F_DUPFD_CLOEXEC && result >= 0)
        event->descriptor = result;
    return result;
}

/* A time at which the event's CPU really ran one of its tasks, or 0. */
static uint64_t find_running_tsc(const struct stand_in_event *event) {
    struct switch_record {
        struct perf_event_header header;
        uint64_t ns;
    } first;
    if (event->real_page == MAP_FAILED ||
        ((struct perf_event_mmap_page *)event->real_page)->data_head == 0)
        return 0;
    memcpy(&first, (char *)event->real_page + PAGE, sizeof first);
    return ((first.ns + 1) << STAND_IN_TIME_SHIFT) / STAND_IN_TIME_MULT;
}

static void set_times(uint8_t *bytes, size_t size, uint64_t tsc) {
    struct pt_packet_decoder *decoder =
        pt_pkt_alloc_decoder(&(struct pt_config){sizeof(struct pt_config), bytes, bytes + size});
    uint64_t end;
    pt_pkt_sync_forward(decoder);
    for (struct pt_packet packet; pt_pkt_next(decoder, &packet, sizeof packet) > 0;)
        if (packet.type == ppt_tsc && !pt_pkt_get_offset(decoder, &end))
            memcpy(bytes + end - 7, &tsc, 7);
    pt_pkt_free_decoder(decoder);
}

static void write_packets_file(struct stand_in_event *event) {
    uint64_t count_and_time[2];
    if (event->has_run || read(event->descriptor, count_and_time, sizeof count_and_time) < 0 ||
        !count_and_time[1])
        return;
    event->has_run = true;
    const char *name = getenv("STAND_IN_PACKETS");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", name ? name : "", *event->filter ? ".filtered" : "");
    FILE *file = event->cpu < 0 || !stand_in.has_written_cpu ? fopen(path, "re") : NULL;
    if (!file)
        return;
    uint8_t bytes[4 * PAGE];
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    uint64_t tsc = find_running_tsc(event);
    if (tsc)
        set_times(bytes, size, tsc);
    stand_in.has_written_cpu |= tsc != 0;
    stand_in_write(event, bytes, size);
}

EXPORTED int ioctl(int descriptor, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    struct stand_in_event *event = event_of(descriptor);
    if (event && request == PERF_EVENT_IOC_SET_FILTER) {
        snprintf(event->filter, sizeof event->filter, "%s", (const char *)argument);
        return 0;
    }
    if (event && request == PERF_EVENT_IOC_ENABLE)
        event->is_enabled = event->aux;
    if (event && event->aux && request == PERF_EVENT_IOC_DISABLE) {
        write_packets_file(event);
        event->is_enabled = false;
        event->page->aux_head = event->written & (event->aux_size - 1);
    }
    return REAL(ioctl)(descriptor, request, argument);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

struct stand_in_event *stand_in_find(int subject, int cpu) {
    for (size_t i = stand_in.event_count; i--;) {
        struct stand_in_event *event = &stand_in.events[i];
        if (event->aux && (subject == -1 || event->subject == subject) &&
            (cpu == -1 || event->cpu == cpu))
            return event;
    }
    return NULL;
}

void stand_in_write(struct stand_in_event *event, const void *bytes, size_t size) {
    for (size_t i = 0; i < size && event->is_enabled; i++)
        event->aux[event->written++ & (event->aux_size - 1)] = ((const uint8_t *)bytes)[i];
}
