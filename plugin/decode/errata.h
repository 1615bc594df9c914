/* What a CPU does that the decoder must know beforehand, by the names in Intel's specification
 * updates.
 *
 * Most errata need no entry, as the packets that they cause can mean nothing else. Those are worked
 * around on every CPU, old or new: SKD010, APL11 and APL12 after an overflow, SKL014 at an address
 * filter, BDM70 in a header, and SKZ84 in a TMA. */
#ifndef PTRAIL_DECODE_ERRATA_H
#define PTRAIL_DECODE_ERRATA_H

#include "recording/recording.h"

struct ptrail_errata {
    bool bdm64;  /* the branch just before an abort can be given the wrong target */
    bool skd007; /* an overflow can cut a CYC short */
    bool skd022; /* entering a guest can be reported as an interrupt just before the entry */
    bool may_defer_targets; /* no erratum: Atom cores can put a TIP after later outcomes */
};

struct ptrail_errata ptrail_errata_of(const struct ptrail_cpu_model *cpu);

#endif
