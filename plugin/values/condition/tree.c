#include "values/condition/tree.h"

void *ptrail_compiler_fail(struct ptrail_compiler *compiler, struct ptrail_error *error) {
    if (compiler->error)
        ptrail_error_destroy(error);
    else
        compiler->error = error;
    return NULL;
}

void *ptrail_compiler_copy(struct ptrail_compiler *compiler, const void *bytes, size_t size) {
    if (compiler->error)
        return NULL;
    void *copy = ptrail_arena_allocate(compiler->arena, size);
    return copy ? memcpy(copy, bytes, size)
                : ptrail_compiler_fail(compiler, ptrail_out_of_memory());
}

const struct ptrail_node *ptrail_compiler_node(struct ptrail_compiler *compiler,
                                               struct ptrail_node node) {
    return node.type ? ptrail_compiler_copy(compiler, &node, sizeof node) : NULL;
}
