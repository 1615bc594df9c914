/* The text of each distinct instruction of a listing, formatted once however often it ran. */
#ifndef PTRAIL_COMMANDS_DUMP_SITES_H
#define PTRAIL_COMMANDS_DUMP_SITES_H

#include "commands/dump/disassembler.h"

/* `bytes` is null until the snippet is formatted. */
struct ptrail_snippet {
    const char *bytes;
    size_t size;
};

struct ptrail_site {
    const struct ptrail_space *space;
    uint64_t address;
    uint8_t mode; /* of execution */
    bool may_have_changed;
    /* In text, the address and disassembly; in JSON, the members about the disassembly. */
    struct ptrail_snippet instruction;
    const struct ptrail_place *place; /* null until looked up */
    /* In text, the stop context; in JSON, the members about the module and symbol. */
    struct ptrail_snippet function;
    struct ptrail_snippet line; /* in JSON, the members about the source */
};

struct ptrail_sites {
    struct ptrail_invocation *invocation;
    const struct ptrail_dump_instructions_options *options;
    struct ptrail_map spaces; /* to a map of addresses to sites */
    const struct ptrail_space *last_space;
    struct ptrail_map *last_map;
    struct ptrail_disassembler disassembler;
    struct ptrail_writer scratch;
};

void ptrail_sites_init(struct ptrail_sites *sites, struct ptrail_invocation *invocation,
                       const struct ptrail_dump_instructions_options *options);
void ptrail_sites_deinit(struct ptrail_sites *sites);

/* Gives the site of the instruction last read from `cursor`. Its `instruction` is formatted. */
struct ptrail_error *ptrail_sites_get(struct ptrail_sites *sites,
                                      const struct ptrail_cursor *cursor, uint64_t address,
                                      struct ptrail_site **site);
/* Fills in `place`. */
struct ptrail_error *ptrail_site_find_place(struct ptrail_sites *sites, struct ptrail_site *site);
/* Fills in `function` and `line`, once the place is found. */
struct ptrail_error *ptrail_site_format_place(struct ptrail_sites *sites, struct ptrail_site *site);

#endif
