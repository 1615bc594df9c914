/* Reading the text of one packet of the gdb-remote protocol.
 *
 * A packet is a value that each function below shortens from the front, so a copy keeps a place.
 * Text that does not fit sets `malformed` for good and reads as zeros: a parser takes a whole
 * request and then checks once. */
#ifndef PTRAIL_SERVER_PROTOCOL_PACKET_H
#define PTRAIL_SERVER_PROTOCOL_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The protocol's two thread and process ids that name no single one. */
#define PTRAIL_ANY_ID ((uint64_t)0)
#define PTRAIL_ALL_IDS UINT64_MAX

struct ptrail_gdb_packet {
    const char *text; /* borrowed, and not always followed by a NUL */
    size_t size;
    bool malformed;
};

struct ptrail_thread_id {
    uint64_t pid, tid; /* `pid` is PTRAIL_ANY_ID where the packet names none */
};

/* One action of a vCont packet. */
struct ptrail_resume_action {
    bool steps;
    uint8_t signal; /* 0 for none */
    struct ptrail_thread_id thread;
};

struct ptrail_gdb_packet ptrail_gdb_packet_of(const char *text);
bool ptrail_gdb_is(struct ptrail_gdb_packet packet, const char *text);
/* Steps over `prefix`, if the packet begins with it. */
bool ptrail_gdb_take(struct ptrail_gdb_packet *packet, const char *prefix);
/* The same, but anything else is malformed. */
void ptrail_gdb_expect(struct ptrail_gdb_packet *packet, const char *prefix);
/* The text up to `separator`, which it steps over, or else up to the end. */
struct ptrail_gdb_packet ptrail_gdb_take_field(struct ptrail_gdb_packet *packet, char separator);
/* Looks among the fields that `;` separates for one that begins with `key`, such as "thread:". */
bool ptrail_gdb_find(struct ptrail_gdb_packet packet, const char *key,
                     struct ptrail_gdb_packet *value);

/* In hexadecimal, as all of the protocol's numbers are. */
uint64_t ptrail_gdb_take_number(struct ptrail_gdb_packet *packet);
/* `<start>,<size>`; gives the start. */
uint64_t ptrail_gdb_take_range(struct ptrail_gdb_packet *packet, uint64_t *size);
/* `<tid>` or `p<pid>.<tid>`. */
struct ptrail_thread_id ptrail_gdb_take_thread(struct ptrail_gdb_packet *packet);
/* `;c`, `;s`, `;C<signal>` or `;S<signal>`, each with or without `:<thread>`. */
struct ptrail_resume_action ptrail_gdb_take_action(struct ptrail_gdb_packet *packet);

/* Takes as many pairs of digits as are there and fit, and gives their number. */
size_t ptrail_gdb_take_hex(struct ptrail_gdb_packet *packet, void *bytes, size_t capacity);

#endif
