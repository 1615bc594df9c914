/* C's operators as nodes, with its conversions spelt out. All accept null, and then give it. */
#ifndef PTRAIL_VALUES_CONDITION_OPERATORS_H
#define PTRAIL_VALUES_CONDITION_OPERATORS_H

#include "values/condition/tree.h"

/* `kind` is that of a number. An integer has 1, 2, 4 or 8 bytes, and a real 4 or 8. */
const struct ptrail_type *ptrail_number_type(enum ptrail_type_kind kind, uint64_t size);
const struct ptrail_type *ptrail_compile_pointer_type(struct ptrail_compiler *compiler,
                                                      const struct ptrail_type *target);

const struct ptrail_node *ptrail_compile_integer(struct ptrail_compiler *compiler,
                                                 const struct ptrail_type *type, uint64_t value);
const struct ptrail_node *ptrail_compile_conversion(struct ptrail_compiler *compiler,
                                                    const struct ptrail_type *type,
                                                    const struct ptrail_node *operand);
const struct ptrail_node *ptrail_compile_target(struct ptrail_compiler *compiler,
                                                const struct ptrail_node *pointer);
const struct ptrail_node *ptrail_compile_address(struct ptrail_compiler *compiler,
                                                 const struct ptrail_node *object);
const struct ptrail_node *ptrail_compile_binary(struct ptrail_compiler *compiler,
                                                enum ptrail_node_kind kind,
                                                const struct ptrail_node *left,
                                                const struct ptrail_node *right);
/* Whether it is not 0. */
const struct ptrail_node *ptrail_compile_truth(struct ptrail_compiler *compiler,
                                               const struct ptrail_node *operand);

#endif
