/* Reads a condition, which is an expression of C without calls or assignments. */
#ifndef PTRAIL_VALUES_CONDITION_PARSER_H
#define PTRAIL_VALUES_CONDITION_PARSER_H

#include "values/condition/tree.h"

/* The node gives 1 where the condition holds, else 0. */
const struct ptrail_node *ptrail_compile_condition(struct ptrail_compiler *compiler,
                                                   const char *text);

#endif
