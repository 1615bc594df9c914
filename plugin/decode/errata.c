#include "decode/errata.h"

static bool is_among(const struct ptrail_cpu_model *cpu, const char *models) {
    return cpu->is_intel && cpu->family == 6 && cpu->model && strchr(models, (char)cpu->model);
}

/* The lists are of CPUs that will get no successor, so a new CPU is treated like the latest. */
struct ptrail_errata ptrail_errata_of(const struct ptrail_cpu_model *cpu) {
    bool is_broadwell = is_among(cpu, "\x3d\x47\x4f\x56");
    bool is_skylake_client = is_among(cpu, "\x4e\x5e\x8e\x9e\xa5\xa6");
    /* From Cannon Lake to Rocket Lake, and the servers from Skylake to Granite Rapids. */
    bool has_later_big_cores =
        is_among(cpu, "\x66\x7d\x7e\x8c\x8d\xa7\xa8\x55\x6a\x6c\x8f\xcf\xad\xae");
    bool is_old_atom = is_among(cpu, "\x5c\x5f\x7a\x86\x96\x9c");
    return (struct ptrail_errata){
        .bdm64 = is_broadwell,
        .skd007 = is_skylake_client,
        .skd022 = cpu->is_intel && !is_broadwell && !is_old_atom,
        .may_defer_targets = !is_broadwell && !is_skylake_client && !has_later_big_cores,
    };
}
