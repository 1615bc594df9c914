#include "valgrind/instruction.h"

enum { MAX_PREFIXES = 14 };

static bool is_prefix(uint8_t byte) {
    return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 ||
           byte == 0xf0 || byte == 0xf2 || byte == 0xf3;
}

/* Loads, stores, comparisons and remainders of floats and doubles lose nothing to the shorter
 * registers. */
static bool is_x87_arithmetic(uint8_t opcode, uint8_t form) {
    unsigned operation = form >> 3 & 7;
    if (opcode == 0xd9)
        return form >= 0xf0 && (form < 0xf5 || form > 0xf8);
    if (opcode == 0xda && form >= 0xc0)
        return false;
    return !(opcode & 1) && operation != 2 && operation != 3;
}

static enum instruction_kind kind_of(const uint8_t *bytes) {
    switch (bytes[0]) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return INSTRUCTION_CONDITIONAL;
    case 0xe9:
    case 0xeb:
        return INSTRUCTION_JUMP;
    case 0xe8:
        return INSTRUCTION_CALL;
    case 0xc2:
    case 0xc3:
        return INSTRUCTION_RETURN;
    case 0x84:
    case 0x85:
        return bytes[1] < 0x40 && (bytes[1] & 6) != 4 ? INSTRUCTION_PROBE : INSTRUCTION_PLAIN;
    case 0xcf:
        return INSTRUCTION_INDIRECT_JUMP;
    case 0xcc:
        return INSTRUCTION_TO_KERNEL;
    case 0xf4:
        return INSTRUCTION_HALT;
    case 0xd8 ... 0xdf:
        return is_x87_arithmetic(bytes[0], bytes[1]) ? INSTRUCTION_X87_ARITHMETIC
                                                     : INSTRUCTION_PLAIN;
    case 0xff:
        if ((bytes[1] & 0x38) == 0x10)
            return INSTRUCTION_INDIRECT_CALL;
        return (bytes[1] & 0x38) == 0x20 ? INSTRUCTION_INDIRECT_JUMP : INSTRUCTION_PLAIN;
    case 0x0f:
        if (bytes[1] == 0x0b || bytes[1] == 0xb9 || bytes[1] == 0xff)
            return INSTRUCTION_UNDEFINED;
        if (bytes[1] == 0x05)
            return INSTRUCTION_TO_KERNEL;
        return (bytes[1] & 0xf0) == 0x80 ? INSTRUCTION_CONDITIONAL : INSTRUCTION_PLAIN;
    default:
        return INSTRUCTION_PLAIN;
    }
}

struct instruction instruction_at(Addr start, size_t size) {
    const uint8_t *opcode = (const uint8_t *)start;
    for (int i = 0; i < MAX_PREFIXES && is_prefix(*opcode); i++)
        opcode++;
    struct instruction instruction = {kind_of(opcode), start, start + size};
    if (!size && instruction.kind != INSTRUCTION_UNDEFINED)
        instruction.kind = INSTRUCTION_PLAIN;
    if (instruction.kind == INSTRUCTION_PROBE) {
        /* A prefix other than REX may change the address. */
        bool has_rex = (*(const uint8_t *)start & 0xf0) == 0x40;
        instruction.base = (opcode[1] & 7) | (has_rex && opcode[-1] & 1 ? 8 : 0);
        if (size != 2u + has_rex)
            instruction.kind = INSTRUCTION_PLAIN;
    }
    if (instruction.kind < INSTRUCTION_CONDITIONAL || instruction.kind > INSTRUCTION_CALL)
        return instruction;
    int32_t distance;
    if (instruction.end - (Addr)opcode == 2)
        distance = (int8_t)opcode[1]; /* NOLINT(bugprone-signed-char-misuse): it is signed */
    else
        __builtin_memcpy(&distance, (const void *)(instruction.end - 4), sizeof distance);
    instruction.target = instruction.end + (Addr)distance;
    /* A call to the next instruction only fetches its address, and is never returned from. */
    if (instruction.kind == INSTRUCTION_CALL && !distance)
        instruction.kind = INSTRUCTION_JUMP;
    return instruction;
}
