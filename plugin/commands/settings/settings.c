#include "commands/settings/settings.h"

#include "base/array.h"
#include "base/text/text.h"
#include "commands/framework/invocation.h"
#include "commands/framework/settings.h"
#include "commands/host/settings.h"

static const char PREFIX[] = PTRAIL_SETTINGS_PREFIX;
enum { PREFIX_LENGTH = sizeof PREFIX - 1, NARROWEST_HELP = 16 };

static const struct ptrail_option *find_setting(const char *path) {
    if (strncmp(path, PREFIX, PREFIX_LENGTH) != 0)
        return NULL;
    for (size_t index = 0; index < ptrail_setting_table.count; index++)
        if (!strcmp(ptrail_setting_table.items[index].name, path + PREFIX_LENGTH))
            return &ptrail_setting_table.items[index];
    return NULL;
}

/* Whether all of our settings lie under `path`, which may be empty. */
static bool is_ancestor(const char *path) {
    size_t length = strlen(path);
    return !length || (!strncmp(path, PREFIX, length) && PREFIX[length] == '.');
}

static uint64_t *value_of(struct ptrail_invocation *invocation,
                          const struct ptrail_option *setting) {
    return (uint64_t *)((char *)&invocation->session->settings + setting->offset);
}

/* The options of these commands are all flags, which come first. */
static size_t count_flags(struct ptrail_texts words) {
    size_t count = 0;
    while (count < words.count && words.items[count][0] == '-')
        count++;
    return count;
}

static bool has_flag(struct ptrail_texts words, char letter) {
    for (size_t index = count_flags(words); index--;) {
        const char *word = words.items[index];
        if (word[1] == '-' ? word[2] == letter : strchr(word, letter) != NULL)
            return true;
    }
    return false;
}

static struct ptrail_error *pass_on(struct ptrail_invocation *invocation) {
    invocation->host->run_builtin(invocation->context);
    return NULL;
}

static struct ptrail_error *tell_builtin(struct ptrail_invocation *invocation) {
    const char *ignored;
    invocation->host->settings->try_builtin(invocation->context, invocation->arguments,
                                            &invocation->arena, &ignored);
    return NULL;
}

static struct ptrail_error *set(struct ptrail_invocation *invocation, const void *options) {
    (void)options;
    struct ptrail_texts words = invocation->arguments;
    size_t name = count_flags(words);
    const struct ptrail_option *setting = name < words.count ? find_setting(words.items[name]) : 0;
    if (!setting)
        return pass_on(invocation);
    if (words.count == name + 2)
        PTRAIL_TRY(ptrail_setting_assign(invocation, setting, words.items[name + 1]));
    else if (words.count == name + 1 && has_flag(words, 'f'))
        *value_of(invocation, setting) = setting->initial;
    else
        return ptrail_fail("'settings set %s' takes one value", words.items[name]);
    return tell_builtin(invocation);
}

static struct ptrail_error *clear(struct ptrail_invocation *invocation, const void *options) {
    (void)options;
    struct ptrail_texts words = invocation->arguments;
    size_t flags = count_flags(words);
    if (words.count == flags && has_flag(words, 'a'))
        ptrail_options_reset(&ptrail_setting_table, &invocation->session->settings);
    if (flags || words.count != 1)
        return pass_on(invocation);
    const struct ptrail_option *setting = find_setting(words.items[0]);
    if (setting)
        *value_of(invocation, setting) = setting->initial;
    else if (*words.items[0] && is_ancestor(words.items[0]))
        ptrail_options_reset(&ptrail_setting_table, &invocation->session->settings);
    else
        return pass_on(invocation);
    return tell_builtin(invocation);
}

static void write_value(struct ptrail_writer *out, const struct ptrail_option *setting,
                        uint64_t value) {
    if (setting->choices)
        ptrail_write_text(out, setting->choices[value]);
    else
        ptrail_write_decimal(out, value);
}

static void show_one(struct ptrail_invocation *invocation, const struct ptrail_option *setting) {
    ptrail_write_format(&invocation->out, "%s%s (%s) = ", PREFIX, setting->name,
                        setting->choices ? "enum" : "unsigned");
    write_value(&invocation->out, setting, *value_of(invocation, setting));
    if (has_flag(invocation->arguments, 'd') &&
        *value_of(invocation, setting) != setting->initial) {
        ptrail_write_text(&invocation->out, " (default: ");
        write_value(&invocation->out, setting, setting->initial);
        ptrail_write_char(&invocation->out, ')');
    }
    ptrail_write_char(&invocation->out, '\n');
}

static void show_all(struct ptrail_invocation *invocation) {
    for (size_t index = 0; index < ptrail_setting_table.count; index++)
        show_one(invocation, &ptrail_setting_table.items[index]);
}

static void write_help(struct ptrail_invocation *invocation, const char *prefix,
                       const struct ptrail_option *setting, size_t name_width) {
    ptrail_write_format(&invocation->out, "  %s%-*s --", prefix, (int)name_width, setting->name);
    size_t indent = strlen(prefix) + name_width + strlen("   --"), column = indent;
    size_t width = invocation->host->settings->terminal_width(invocation->context);
    for (const char *word = setting->help; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (column > indent && column + length + 1 >= width && width > indent + NARROWEST_HELP) {
            ptrail_write_char(&invocation->out, '\n');
            ptrail_write_spaces(&invocation->out, column = indent);
        }
        ptrail_write_format(&invocation->out, " %.*s", (int)length, word);
        column += length + 1;
        word += length;
    }
    ptrail_write_char(&invocation->out, '\n');
}

static void list_one(struct ptrail_invocation *invocation, const struct ptrail_option *setting) {
    write_help(invocation, PREFIX, setting, strlen(setting->name));
}

static void list_all(struct ptrail_invocation *invocation) {
    ptrail_write_format(&invocation->out, "\n'%.*s' variables:\n\n", PREFIX_LENGTH - 1, PREFIX);
    size_t width = 0;
    for (size_t index = 0; index < ptrail_setting_table.count; index++)
        width = PTRAIL_MAX(width, strlen(ptrail_setting_table.items[index].name));
    for (size_t index = 0; index < ptrail_setting_table.count; index++)
        write_help(invocation, "", &ptrail_setting_table.items[index], width);
}

/* The part of LLDB's text that ours replaces. If there is none, it is empty and at the end. */
struct text_range {
    const char *start, *end;
};

static struct text_range find_shown(const char *text) {
    const char *start = text;
    while (*start && *start != '\n' && strncmp(start, PREFIX, PREFIX_LENGTH) != 0)
        start += strcspn(start, "\n") + (strchr(start, '\n') != NULL);
    const char *end = start;
    while (!strncmp(end, PREFIX, PREFIX_LENGTH))
        end += strcspn(end, "\n") + (strchr(end, '\n') != NULL);
    return (struct text_range){start, end};
}

static struct text_range find_listed(const char *text) {
    const char *end = text + strlen(text), *start = strstr(text, "\n'plugin.trace.intel-pt' ");
    const char *next = start ? strstr(start + 1, "\n\n'") : NULL;
    return (struct text_range){start ? start : end, next ? next + 1 : end};
}

struct report {
    void (*write_one)(struct ptrail_invocation *invocation, const struct ptrail_option *setting);
    void (*write_all)(struct ptrail_invocation *invocation);
    struct text_range (*find_builtin)(const char *text);
};

/* `words` are the flags and then `path`, unless that is empty. */
static struct ptrail_error *report_path(struct ptrail_invocation *invocation,
                                        const struct report *report, struct ptrail_texts words,
                                        const char *path) {
    const struct ptrail_option *setting = find_setting(path);
    if (setting) {
        report->write_one(invocation, setting);
        return NULL;
    }
    const char *text;
    bool known = invocation->host->settings->try_builtin(invocation->context, words,
                                                         &invocation->arena, &text);
    if (!text)
        return ptrail_out_of_memory();
    if (known && !is_ancestor(path)) {
        ptrail_write_text(&invocation->out, text);
    } else if (known) {
        struct text_range replaced = report->find_builtin(text);
        ptrail_write(&invocation->out, text, (size_t)(replaced.start - text));
        report->write_all(invocation);
        ptrail_write_text(&invocation->out, replaced.end);
    } else if (strchr(path, '.') && is_ancestor(path)) {
        report->write_all(invocation);
    } else {
        invocation->host->complain(invocation->context, text);
    }
    return NULL;
}

static struct ptrail_error *report_paths(struct ptrail_invocation *invocation,
                                         const struct report *report) {
    struct ptrail_texts words = invocation->arguments;
    size_t flags = count_flags(words);
    bool concerns_us = flags == words.count;
    for (size_t index = flags; index < words.count; index++)
        concerns_us |= find_setting(words.items[index]) || is_ancestor(words.items[index]);
    if (!concerns_us)
        return pass_on(invocation);
    ptrail_settings_import(invocation);
    if (flags == words.count)
        return report_path(invocation, report, words, "");
    for (size_t index = flags; index < words.count; index++) {
        words.items[flags] = words.items[index];
        PTRAIL_TRY(report_path(invocation, report, (struct ptrail_texts){words.items, flags + 1},
                               words.items[index]));
    }
    return NULL;
}

static struct ptrail_error *show(struct ptrail_invocation *invocation, const void *options) {
    (void)options;
    return report_paths(invocation, &(struct report){show_one, show_all, find_shown});
}

static struct ptrail_error *list(struct ptrail_invocation *invocation, const void *options) {
    (void)options;
    return report_paths(invocation, &(struct report){list_one, list_all, find_listed});
}

const struct ptrail_command ptrail_settings_set = {"settings set", .is_raw = true, .run = set};
const struct ptrail_command ptrail_settings_clear = {"settings clear", .is_raw = true,
                                                     .run = clear};
const struct ptrail_command ptrail_settings_show = {"settings show", .is_raw = true, .run = show};
const struct ptrail_command ptrail_settings_list = {"settings list", .is_raw = true, .run = list};
