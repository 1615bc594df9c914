#include "server/protocol/packet.h"

#include <string.h>

static void skip(struct ptrail_gdb_packet *packet, size_t size) {
    packet->text += size;
    packet->size -= size;
}

/* The value of the digit at `index`, or -1 if there is none. */
static int digit_at(const struct ptrail_gdb_packet *packet, size_t index) {
    int character = index < packet->size ? packet->text[index] : 0;
    if (character >= '0' && character <= '9')
        return character - '0';
    character |= 'a' - 'A';
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

struct ptrail_gdb_packet ptrail_gdb_packet_of(const char *text) {
    return (struct ptrail_gdb_packet){text, strlen(text), false};
}

bool ptrail_gdb_is(struct ptrail_gdb_packet packet, const char *text) {
    return ptrail_gdb_take(&packet, text) && !packet.size;
}

bool ptrail_gdb_take(struct ptrail_gdb_packet *packet, const char *prefix) {
    size_t size = strlen(prefix);
    if (size > packet->size || (size && memcmp(packet->text, prefix, size) != 0))
        return false;
    skip(packet, size);
    return true;
}

void ptrail_gdb_expect(struct ptrail_gdb_packet *packet, const char *prefix) {
    packet->malformed |= !ptrail_gdb_take(packet, prefix);
}

struct ptrail_gdb_packet ptrail_gdb_take_field(struct ptrail_gdb_packet *packet, char separator) {
    struct ptrail_gdb_packet field = *packet;
    const char *end = packet->size ? memchr(packet->text, separator, packet->size) : NULL;
    if (end)
        field.size = (size_t)(end - packet->text);
    skip(packet, field.size + (end != NULL));
    return field;
}

bool ptrail_gdb_find(struct ptrail_gdb_packet packet, const char *key,
                     struct ptrail_gdb_packet *value) {
    while (packet.size) {
        struct ptrail_gdb_packet field = ptrail_gdb_take_field(&packet, ';');
        if (ptrail_gdb_take(&field, key)) {
            *value = field;
            return true;
        }
    }
    return false;
}

uint64_t ptrail_gdb_take_number(struct ptrail_gdb_packet *packet) {
    uint64_t value = 0;
    packet->malformed |= digit_at(packet, 0) < 0;
    for (int digit; (digit = digit_at(packet, 0)) >= 0; skip(packet, 1)) {
        packet->malformed |= value >> 60 != 0;
        value = value << 4 | (uint64_t)digit;
    }
    return packet->malformed ? 0 : value;
}

uint64_t ptrail_gdb_take_range(struct ptrail_gdb_packet *packet, uint64_t *size) {
    uint64_t start = ptrail_gdb_take_number(packet);
    ptrail_gdb_expect(packet, ",");
    *size = ptrail_gdb_take_number(packet);
    return start;
}

static uint64_t take_id(struct ptrail_gdb_packet *packet) {
    return ptrail_gdb_take(packet, "-1") ? PTRAIL_ALL_IDS : ptrail_gdb_take_number(packet);
}

struct ptrail_thread_id ptrail_gdb_take_thread(struct ptrail_gdb_packet *packet) {
    if (!ptrail_gdb_take(packet, "p"))
        return (struct ptrail_thread_id){PTRAIL_ANY_ID, take_id(packet)};
    uint64_t pid = take_id(packet);
    return (struct ptrail_thread_id){pid, ptrail_gdb_take(packet, ".") ? take_id(packet)
                                                                       : PTRAIL_ALL_IDS};
}

struct ptrail_resume_action ptrail_gdb_take_action(struct ptrail_gdb_packet *packet) {
    struct ptrail_resume_action action = {.thread = {PTRAIL_ANY_ID, PTRAIL_ALL_IDS}};
    ptrail_gdb_expect(packet, ";");
    struct ptrail_gdb_packet rest = *packet, field = ptrail_gdb_take_field(&rest, ';');
    skip(packet, field.size);

    action.steps = field.size && (*field.text == 's' || *field.text == 'S');
    if (ptrail_gdb_take(&field, "C") || ptrail_gdb_take(&field, "S"))
        field.malformed |= !ptrail_gdb_take_hex(&field, &action.signal, 1);
    else
        ptrail_gdb_expect(&field, action.steps ? "s" : "c");
    if (ptrail_gdb_take(&field, ":"))
        action.thread = ptrail_gdb_take_thread(&field);
    packet->malformed |= field.malformed || field.size;
    return action;
}

size_t ptrail_gdb_take_hex(struct ptrail_gdb_packet *packet, void *bytes, size_t capacity) {
    size_t count = 0;
    for (; count < capacity; skip(packet, 2)) {
        int high = digit_at(packet, 0), low = digit_at(packet, 1);
        if (high < 0 || low < 0)
            break;
        ((uint8_t *)bytes)[count++] = (uint8_t)(high << 4 | low);
    }
    return count;
}
