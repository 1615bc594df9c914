#include "decode/code/instruction.h"

#include "decode/code/zydis.h"

#include <intel-pt.h>
#include <string.h>

/* 4 MiB. Real programs need a fiftieth of it; past it, new shapes are decoded every time. */
enum { MAX_NODES = 8192 };

_Static_assert(sizeof(union ptrail_shape_edge) == 2, "an answer and a child share their bits");

static enum ptrail_branch branch_of(const ZydisDecodedInstruction *decoded) {
    bool is_far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_far      ? PTRAIL_BRANCH_FAR_JUMP
               : is_direct ? PTRAIL_BRANCH_JUMP
                           : PTRAIL_BRANCH_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_far      ? PTRAIL_BRANCH_FAR_CALL
               : is_direct ? PTRAIL_BRANCH_CALL
                           : PTRAIL_BRANCH_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return is_far ? PTRAIL_BRANCH_FAR_RETURN : PTRAIL_BRANCH_RETURN;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INTO:
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_VMCALL:
        return PTRAIL_BRANCH_FAR_CALL;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return PTRAIL_BRANCH_FAR_RETURN;
    case ZYDIS_MNEMONIC_XBEGIN: /* an abort is traced as an event, not as a branch */
        return PTRAIL_BRANCH_NONE;
    default:
        return is_direct ? PTRAIL_BRANCH_CONDITIONAL : PTRAIL_BRANCH_NONE;
    }
}

static enum ptrail_role role_of(const ZydisDecodedInstruction *decoded) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_PTWRITE:
        return PTRAIL_ROLE_PTWRITE;
    case ZYDIS_MNEMONIC_VMPTRLD:
        return PTRAIL_ROLE_SETS_VMCS;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return PTRAIL_ROLE_ENTERS_GUEST;
    case ZYDIS_MNEMONIC_MOV:
        return decoded->opcode_map == ZYDIS_OPCODE_MAP_0F && decoded->opcode == 0x22 &&
                       decoded->raw.modrm.reg == 3
                   ? PTRAIL_ROLE_SETS_CR3
                   : PTRAIL_ROLE_NONE;
    default:
        return PTRAIL_ROLE_NONE;
    }
}

static bool ask_zydis(unsigned mode, const uint8_t *bytes, ZydisDecodedInstruction *decoded) {
    ZydisDecoder decoder = ptrail_zydis_decoder(mode);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, PTRAIL_LONGEST_INSTRUCTION, decoded));
}

static int serve_bytes(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t address,
                       void *bytes) {
    (void)asid;
    if (address)
        return -pte_nomap;
    size = PTRAIL_MIN(size, PTRAIL_LONGEST_INSTRUCTION);
    memcpy(buffer, bytes, size);
    return (int)size;
}

/* libipt measures instructions that are newer than Zydis by their encoding alone. It has no call
 * for that, so it is given a trace that starts at one. */
static struct ptrail_error *ask_libipt(unsigned mode, const uint8_t *bytes,
                                       struct ptrail_instruction *instruction) {
    uint8_t mode_bits = mode == 64 ? 1 : mode == 32 ? 2 : 0;
    uint8_t trace[] = {2, 0x82, 2, 0x82, 2,    0x82,      2,    0x82, 2, 0x82, 2,   0x82,
                       2, 0x82, 2, 0x82, 0x99, mode_bits, 0x3d, 0,    0, 2,    0x23};
    struct pt_config config = {.size = sizeof config, .begin = trace, .end = trace + sizeof trace};
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    if (!decoder)
        return ptrail_out_of_memory();
    pt_image_set_callback(pt_insn_get_image(decoder), serve_bytes, (void *)bytes);
    int status = pt_insn_sync_set(decoder, 0);
    struct pt_event event;
    while (status >= 0 && status & pts_event_pending)
        status = pt_insn_event(decoder, &event, sizeof event);
    struct pt_insn found = {.iclass = ptic_error};
    if (status >= 0)
        pt_insn_next(decoder, &found, sizeof found);
    pt_insn_free_decoder(decoder);
    *instruction =
        (struct ptrail_instruction){.length = found.iclass == ptic_other ? found.size : 0};
    return NULL;
}

/* ERETS or ERETU, by which a kernel with FRED returns. Neither library knows that they branch. */
static bool is_event_return(const uint8_t *bytes) {
    return (bytes[0] | 1) == 0xf3 && !memcmp(bytes + 1, "\x0f\x01\xca", 3);
}

/* APX's two-byte REX2 prefix is unknown to both libraries, but an instruction is as long with it as
 * with the older REX. Gives false if there is no such prefix. */
static bool ask_without_rex2(const uint8_t *bytes, struct ptrail_instruction *instruction) {
    enum { REX2 = 0xd5, MAP_0F = 0x80, WIDE = 0x08, JMPABS = 0xa1, JMPABS_BYTES = 11 };
    size_t at = 0;
    while (at < PTRAIL_LONGEST_INSTRUCTION - 3 && bytes[at] &&
           strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", (char)bytes[at]))
        at++;
    if (bytes[at] != REX2)
        return false;
    uint8_t flags = bytes[at + 1], older[PTRAIL_LONGEST_INSTRUCTION];
    memcpy(older, bytes, sizeof older);
    older[at] = 0x40 | (flags & 0x0f);
    older[at + 1] = flags & MAP_0F ? 0x0f : older[at];
    ZydisDecodedInstruction decoded;
    if (!at && !(flags & (MAP_0F | WIDE)) && bytes[2] == JMPABS)
        *instruction = (struct ptrail_instruction){JMPABS_BYTES, PTRAIL_BRANCH_INDIRECT_JUMP};
    else if (ask_zydis(64, older, &decoded) && !decoded.raw.imm[0].is_relative)
        *instruction =
            (struct ptrail_instruction){decoded.length, branch_of(&decoded), role_of(&decoded)};
    else
        *instruction = (struct ptrail_instruction){0};
    return true;
}

static size_t shape_length(const ZydisDecodedInstruction *decoded) {
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB)
        return decoded->raw.sib.offset;
    if (decoded->raw.disp.size)
        return decoded->raw.disp.offset;
    return decoded->raw.imm[0].size ? decoded->raw.imm[0].offset : decoded->length;
}

/* Whether the ModRM only names operands, so that all its values give one kind of instruction. */
static bool has_plain_modrm(const ZydisDecodedInstruction *decoded) {
    enum { LONGEST_OPERAND = 6 };
    if (!(decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) || decoded->address_width == 16 ||
        decoded->raw.modrm.offset + LONGEST_OPERAND + 4 > PTRAIL_LONGEST_INSTRUCTION)
        return false;
    if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
    const char *others = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT
                             ? "\x62\x8f\xc4\xc5\xc6\xc7\xf6\xf7\xff"
                             : "\x01\x20\x21\x22\x23\x78\xae\xc7";
    return !decoded->opcode || !strchr(others, (char)decoded->opcode);
}

static struct ptrail_error *remember(struct ptrail_shapes *shapes, const uint8_t *bytes,
                                     size_t length, struct ptrail_instruction answer) {
    if (shapes->nodes.count + length > MAX_NODES)
        return NULL;
    if (!PTRAIL_RESERVE(&shapes->nodes, length))
        return ptrail_out_of_memory();
    struct ptrail_shape_node *nodes = shapes->nodes.items;
    if (!shapes->nodes.count)
        memset(&nodes[shapes->nodes.count++], 0, sizeof *nodes);
    union ptrail_shape_edge *edge = &nodes[0].edges[bytes[0]];
    for (size_t i = 1; i < length; i++) {
        if (!edge->child) {
            edge->child = (uint16_t)shapes->nodes.count++;
            memset(&nodes[edge->child], 0, sizeof *nodes);
        }
        edge = &nodes[edge->child].edges[bytes[i]];
    }
    edge->answer = answer;
    return NULL;
}

struct ptrail_error *ptrail_shapes_learn(struct ptrail_shapes *shapes, unsigned mode,
                                         const uint8_t *bytes,
                                         struct ptrail_instruction *instruction) {
    if (is_event_return(bytes)) {
        *instruction = (struct ptrail_instruction){4, PTRAIL_BRANCH_FAR_RETURN};
        return NULL;
    }
    ZydisDecodedInstruction decoded;
    if (!ask_zydis(mode, bytes, &decoded))
        return mode == 64 && ask_without_rex2(bytes, instruction)
                   ? NULL
                   : ask_libipt(mode, bytes, instruction);
    struct ptrail_instruction answer = {.length = decoded.length,
                                        .branch = branch_of(&decoded),
                                        .role = role_of(&decoded),
                                        .is_answer = true};
    if (answer.branch != PTRAIL_BRANCH_NONE && decoded.raw.imm[0].is_relative)
        answer.displacement = PTRAIL_MIN(decoded.raw.imm[0].size / 8, 3);
    *instruction = answer;

    if (has_plain_modrm(&decoded)) {
        answer.lacks_modrm = true;
        answer.length -= ptrail_operand_length(bytes + decoded.raw.modrm.offset);
        return remember(shapes, bytes, decoded.raw.modrm.offset, answer);
    }
    if (decoded.attributes & ZYDIS_ATTRIB_HAS_SIB && decoded.raw.modrm.mod == 0) {
        answer.may_lack_base = true;
        answer.length -= decoded.raw.sib.base == 5 ? 4 : 0;
        if (answer.length + 4 > PTRAIL_LONGEST_INSTRUCTION)
            return NULL;
    }
    return remember(shapes, bytes, shape_length(&decoded), answer);
}
