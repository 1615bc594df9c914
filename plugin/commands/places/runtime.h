/* Tells a program's own code from that of its language's runtime and standard library. */
#ifndef PTRAIL_COMMANDS_PLACES_RUNTIME_H
#define PTRAIL_COMMANDS_PLACES_RUNTIME_H

#include "commands/places/describer.h"

/* Goes by the names of the module, the source file and the function. */
bool ptrail_is_runtime(const struct ptrail_place *place, const struct ptrail_scope *scope);

/* A scope of a frame, and the address that the frame is at. */
struct ptrail_frame_scope {
    const struct ptrail_place *place;
    const struct ptrail_scope *scope;
    uint64_t address;
};

/* The innermost scope of the program's own among the callers at an instruction. It leaves `found`
 * alone if there is none. */
struct ptrail_error *ptrail_find_own_caller(struct ptrail_describer *describer,
                                            struct ptrail_thread *thread, uint64_t id,
                                            struct ptrail_frame_scope *found);

#endif
