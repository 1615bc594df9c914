/* What the names in a condition mean, by the program's debug information. */
#ifndef PTRAIL_VALUES_CONDITION_NAMES_H
#define PTRAIL_VALUES_CONDITION_NAMES_H

#include "values/condition/tree.h"

/* A local variable or parameter, a member of `this`, a global variable, or an enumerator. */
const struct ptrail_node *ptrail_compile_name(struct ptrail_compiler *compiler, const char *name);
const struct ptrail_node *ptrail_compile_member(struct ptrail_compiler *compiler,
                                                const struct ptrail_node *object, const char *name);

#endif
