#include "commands/framework/settings.h"

#include "commands/host/settings.h"

struct ptrail_error *ptrail_setting_assign(struct ptrail_invocation *invocation,
                                           const struct ptrail_option *setting, const char *text) {
    struct ptrail_error *error =
        ptrail_option_set(setting, text, &invocation->arena, &invocation->session->settings);
    if (!error || setting->choices)
        return error;
    ptrail_error_destroy(error);
    return ptrail_fail("invalid uint64_t string value: '%s'", text);
}

void ptrail_settings_import(struct ptrail_invocation *invocation) {
    for (size_t index = 0; index < ptrail_setting_table.count; index++) {
        const struct ptrail_option *setting = &ptrail_setting_table.items[index];
        const char *path =
            ptrail_text_format(&invocation->arena, "%s%s", PTRAIL_SETTINGS_PREFIX, setting->name);
        const char *value = path ? invocation->host->settings->builtin_value(
                                       invocation->context, path, &invocation->arena)
                                 : NULL;
        if (value)
            ptrail_error_destroy(ptrail_setting_assign(invocation, setting, value));
    }
}
