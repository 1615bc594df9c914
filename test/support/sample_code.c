#include "support/sample_code.h"

struct ptrail_error *add_sample_code(struct ptrail_builder *builder, size_t process,
                                     const char *name, struct ptrail_data *data, uint64_t address,
                                     uint64_t tsc) {
    const struct ptrail_module description = {
        .system_path = name, .data = data, .load_address = address, .is_whole = true};
    struct ptrail_mapping mapping = {address, address + data->size, 0, NULL};
    PTRAIL_TRY(ptrail_builder_add_module(builder, process, &description, &mapping.module));
    return ptrail_builder_map(builder, process, mapping, tsc);
}
