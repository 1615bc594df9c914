#include "capture/cpuinfo.h"

#include "base/system_file.h"

#include <string.h>

static bool has_word(const char *text, const char *key, const char *word) {
    const char *value = ptrail_system_field(text, key);
    while (value && *value && *value != '\n') {
        size_t length = strcspn(value, " \n");
        if (length == strlen(word) && !memcmp(value, word, length))
            return true;
        value += length + strspn(value + length, " ");
    }
    return false;
}

struct ptrail_cpu_model ptrail_cpuinfo_model(const char *text) {
    uint64_t family, model, stepping;
    if (!has_word(text, "vendor_id", "GenuineIntel") ||
        !ptrail_system_number(ptrail_system_field(text, "cpu family"), 10, &family) ||
        !ptrail_system_number(ptrail_system_field(text, "model"), 10, &model) ||
        !ptrail_system_number(ptrail_system_field(text, "stepping"), 10, &stepping))
        return (struct ptrail_cpu_model){0};
    return (struct ptrail_cpu_model){true, (uint16_t)family, (uint8_t)model, (uint8_t)stepping};
}

bool ptrail_cpuinfo_has_flag(const char *text, const char *flag) {
    return has_word(text, "flags", flag);
}
