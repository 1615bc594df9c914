/* The time that a PSB block's timing packets tell, following the Intel manual's "Tracking Time". */
#ifndef PTRAIL_DECODE_PACKETS_TIMER_H
#define PTRAIL_DECODE_PACKETS_TIMER_H

#include "decode/packets/packet.h"

/* Three readings of one moment. All are 0 until the first TSC packet. */
struct ptrail_clock_reading {
    uint64_t tsc;        /* of the last TSC packet; the only one that makes clock ticks */
    uint64_t coarse_tsc; /* refined by MTC; it decides whose code is running */
    uint64_t fine_tsc;   /* refined by CYC too; it is for display, and skipped in the first pass */
    uint64_t stamps;     /* TSC packets so far */
};

struct ptrail_timer {
    struct ptrail_clock_reading now;
    const struct ptrail_clock *clock;
    uint64_t high_bits;    /* of the TSC, above the 56 that packets carry */
    uint64_t crystal_base; /* the TSC at the crystal tick that the last TMA named */
    uint64_t crystal_ticks, cycles;
    uint32_t crystal, crystal_mask; /* the last known crystal value and its known bits, or 0 */
    uint8_t core_ratio;
    bool awaits_tma;
};

/* Ignores packets that are not about time, and those that make no sense. For the latter it gives
 * libipt's code for what is wrong, and else 0. */
unsigned ptrail_timer_take(struct ptrail_timer *timer, const struct ptrail_packet *packet);
void ptrail_timer_take_mtc(struct ptrail_timer *timer, uint8_t payload);
void ptrail_timer_take_cycles(struct ptrail_timer *timer, uint64_t cycles);

/* The longest that `coarse_tsc` lags behind the truth, or 0 if MTC packets do not bound it. */
uint64_t ptrail_timer_resolution(const struct ptrail_timer *timer);

#endif
