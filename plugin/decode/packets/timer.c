#include "decode/packets/timer.h"

#include <intel-pt.h>

enum { MTC_BITS = 8, TMA_BITS = 16, TMA_MASK = (1 << TMA_BITS) - 1 };

static uint32_t mtc_mask(const struct ptrail_clock *clock) {
    return (UINT32_C(1) << (clock->mtc_period + MTC_BITS)) - 1;
}

static uint64_t crystal_to_tsc(const struct ptrail_clock *clock, uint64_t ticks) {
    return ticks * clock->tsc_ctc_numerator / clock->tsc_ctc_denominator;
}

uint64_t ptrail_timer_resolution(const struct ptrail_timer *timer) {
    const struct ptrail_clock *clock = timer->clock;
    return timer->crystal_mask ? crystal_to_tsc(clock, UINT64_C(1) << clock->mtc_period) + 1 : 0;
}

static void set_time(struct ptrail_timer *timer, uint64_t tsc) {
    timer->now.coarse_tsc = timer->now.fine_tsc = tsc;
    timer->cycles = 0;
}

static void take_tma(struct ptrail_timer *timer, uint64_t payload) {
    const struct ptrail_clock *clock = timer->clock;
    if (!timer->now.stamps || !clock->tsc_ctc_numerator || !clock->tsc_ctc_denominator)
        return;
    timer->crystal_base = timer->now.tsc - (payload >> TMA_BITS);
    timer->crystal_ticks = 0;
    timer->crystal = payload & TMA_MASK;
    timer->crystal_mask = mtc_mask(clock) & TMA_MASK;
}

void ptrail_timer_take_mtc(struct ptrail_timer *timer, uint8_t payload) {
    if (!timer->crystal_mask)
        return;
    const struct ptrail_clock *clock = timer->clock;
    uint32_t crystal = (uint32_t)payload << clock->mtc_period;
    timer->crystal_ticks += (crystal - timer->crystal) & timer->crystal_mask;
    timer->crystal = crystal;
    timer->crystal_mask = mtc_mask(clock);
    uint64_t tsc = timer->crystal_base + crystal_to_tsc(clock, timer->crystal_ticks);
    set_time(timer, PTRAIL_MAX(tsc, timer->now.coarse_tsc));
}

void ptrail_timer_take_cycles(struct ptrail_timer *timer, uint64_t cycles) {
    if (!timer->now.stamps || !timer->core_ratio)
        return;
    timer->cycles += cycles;
    uint64_t elapsed = timer->cycles * timer->clock->nominal_ratio / timer->core_ratio;
    /* Cycles are an estimate, and the next MTC has not come yet. */
    uint64_t resolution = ptrail_timer_resolution(timer);
    timer->now.fine_tsc =
        timer->now.coarse_tsc + (resolution ? PTRAIL_MIN(elapsed, resolution - 1) : elapsed);
}

unsigned ptrail_timer_take(struct ptrail_timer *timer, const struct ptrail_packet *packet) {
    switch (packet->kind) {
    case PTRAIL_PACKET_TSC:
        timer->now.tsc = packet->value | timer->high_bits;
        timer->now.stamps++;
        timer->crystal_mask = 0;
        timer->awaits_tma = true;
        set_time(timer, timer->now.tsc);
        return 0;
    case PTRAIL_PACKET_TMA:
        if (!timer->awaits_tma)
            return pte_bad_context;
        timer->awaits_tma = false;
        take_tma(timer, packet->value);
        return 0;
    case PTRAIL_PACKET_MTC:
        ptrail_timer_take_mtc(timer, (uint8_t)packet->value);
        return 0;
    case PTRAIL_PACKET_CYC:
        ptrail_timer_take_cycles(timer, packet->value);
        return 0;
    case PTRAIL_PACKET_CBR:
        if (!packet->value)
            return pte_bad_packet;
        timer->core_ratio = (uint8_t)packet->value;
        return 0;
    default:
        return 0;
    }
}
