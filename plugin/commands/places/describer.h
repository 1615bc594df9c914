/* The places of addresses, each asked of the debugger once. */
#ifndef PTRAIL_COMMANDS_PLACES_DESCRIBER_H
#define PTRAIL_COMMANDS_PLACES_DESCRIBER_H

#include "base/map.h"
#include "commands/places/places.h"

/* Set the first two members of a zeroed one. */
struct ptrail_describer {
    struct ptrail_invocation *invocation;
    bool for_stepping;
    struct ptrail_map places;
};

void ptrail_describer_deinit(struct ptrail_describer *describer);

/* A part that the compiler moved out of a function gets that function's name. */
struct ptrail_error *ptrail_describe(struct ptrail_describer *describer,
                                     const struct ptrail_space *space, uint64_t address,
                                     const struct ptrail_place **place);

struct ptrail_source_reader ptrail_describer_reader(struct ptrail_describer *describer);

#endif
