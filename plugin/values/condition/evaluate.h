/* The value of a compiled condition. */
#ifndef PTRAIL_VALUES_CONDITION_EVALUATE_H
#define PTRAIL_VALUES_CONDITION_EVALUATE_H

#include "values/condition/machine.h"

/* An integer is widened to 64 bits as its type says, and a real is a double. */
union ptrail_number {
    uint64_t bits;
    double real;
};

/* Gives false if the value is unknown. */
bool ptrail_evaluate(struct ptrail_machine *machine, const struct ptrail_node *node,
                     union ptrail_number *number);

#endif
