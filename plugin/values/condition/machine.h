/* The registers and memory that a condition is tested on, and where its variables lie in them. */
#ifndef PTRAIL_VALUES_CONDITION_MACHINE_H
#define PTRAIL_VALUES_CONDITION_MACHINE_H

#include "values/condition/tree.h"

struct ptrail_machine {
    struct ptrail_values *values;
    struct ptrail_moment memory;
    struct ptrail_registers registers, body_registers;
    struct ptrail_error *error; /* the first */
};

/* An object is in memory, or else its first bytes are here. */
struct ptrail_object {
    bool is_in_memory;
    uint64_t address;
    uint8_t bytes[64];
    uint64_t known; /* a bit for each of them */
};

/* All give false if the answer is unknown. */
bool ptrail_machine_read(struct ptrail_machine *machine, uint64_t address, size_t size, void *out);
bool ptrail_machine_find(struct ptrail_machine *machine, const struct ptrail_variable *variable,
                         struct ptrail_object *object);
bool ptrail_machine_read_object(struct ptrail_machine *machine, const struct ptrail_object *object,
                                uint64_t offset, size_t size, void *out);

#endif
