#include "commands/dump/disassembler.h"

#include "decode/code/instruction.h"
#include "decode/code/zydis.h"

enum { MNEMONIC_COLUMNS = 7, OPERAND_COLUMNS = 25 };

/* All that an answer depends on, if not on the address. */
struct encoding {
    uint8_t bytes[PTRAIL_LONGEST_INSTRUCTION];
    uint8_t size; /* 0 if Zydis sees no instruction */
};

struct answer {
    struct encoding encoding;
    struct ptrail_disassembly disassembly;
};

void ptrail_disassembler_deinit(struct ptrail_disassembler *disassembler) {
    ptrail_map_deinit(&disassembler->answers);
}

/* A byte-sized immediate stays: it can select the mnemonic, as that of cmpps does. */
static void erase_numbers(const ZydisDecodedInstruction *decoded, uint8_t *bytes) {
    memset(bytes + decoded->raw.disp.offset, 0, decoded->raw.disp.size / 8);
    if (decoded->raw.imm[0].is_relative || decoded->raw.imm[0].size > 8)
        memset(bytes + decoded->raw.imm[0].offset, 0, decoded->raw.imm[0].size / 8);
}

/* By LLDB's names. */
static const char *kind_of(const ZydisDecodedInstruction *decoded) {
    bool is_far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return is_far ? "far call" : "call";
    case ZYDIS_CATEGORY_RET:
        return decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR ? "return" : "far return";
    case ZYDIS_CATEGORY_UNCOND_BR:
        return is_far ? "far jump" : "jump";
    case ZYDIS_CATEGORY_COND_BR:
        return "cond jump";
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return "far call";
    case ZYDIS_CATEGORY_SYSRET:
        return "far return";
    default:
        return "other";
    }
}

/* For code in another mode than the target's, which the debugger would misread. */
static struct ptrail_error *ask_zydis(const struct ptrail_disassembler *disassembler,
                                      uint64_t address, const uint8_t *bytes, size_t size,
                                      struct ptrail_disassembly *disassembly) {
    ZydisDecoder decoder = ptrail_zydis_decoder(disassembler->mode);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisFormatter formatter;
    char text[256];
    ZydisFormatterInit(&formatter, disassembler->syntax.is_intel ? ZYDIS_FORMATTER_STYLE_INTEL
                                                                 : ZYDIS_FORMATTER_STYLE_ATT);
    formatter.hex_uppercase = ZYAN_FALSE;
    formatter.addr_padding_absolute = formatter.disp_padding = formatter.imm_padding =
        ZYDIS_PADDING_DISABLED;
    *disassembly = (struct ptrail_disassembly){0};
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                    decoded.operand_count_visible, text,
                                                    sizeof text, address, NULL)))
        return NULL;
    char *mnemonic = ptrail_arena_copy_string(&disassembler->invocation->arena, text);
    if (!mnemonic)
        return ptrail_out_of_memory();
    char *rest = strchrnul(mnemonic, ' ');
    if (*rest)
        *rest++ = '\0';
    *disassembly =
        (struct ptrail_disassembly){mnemonic, rest, "", kind_of(&decoded), decoded.length};
    return NULL;
}

static struct encoding find_encoding(uint8_t mode, const uint8_t *bytes, size_t size,
                                     bool ignores_operands, bool *is_relative) {
    struct encoding encoding = {0};
    ZydisDecoder decoder = ptrail_zydis_decoder(mode);
    ZydisDecodedInstruction decoded;
    *is_relative = true;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
        return encoding;
    memcpy(encoding.bytes, bytes, encoding.size = decoded.length);
    if (ignores_operands)
        erase_numbers(&decoded, encoding.bytes);
    *is_relative = !ignores_operands && (decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE);
    return encoding;
}

static uint64_t key_of(const struct encoding *encoding) {
    uint64_t halves[2];
    memcpy(halves, encoding, sizeof halves);
    return halves[0] ^ ptrail_hash(halves[1]);
}

struct ptrail_error *ptrail_disassemble(struct ptrail_disassembler *disassembler,
                                        const struct ptrail_space *space, uint64_t address,
                                        struct ptrail_disassembly *disassembly) {
    uint8_t bytes[PTRAIL_LONGEST_INSTRUCTION];
    size_t size;
    PTRAIL_TRY(ptrail_space_read(space, address, sizeof bytes, bytes, &size));
    struct ptrail_invocation *invocation = disassembler->invocation;
    if (!disassembler->syntax.mode)
        disassembler->syntax = invocation->host->symbols->syntax(invocation->context);
    if (disassembler->mode != disassembler->syntax.mode)
        return ask_zydis(disassembler, address, bytes, size, disassembly);

    bool is_relative;
    struct encoding encoding = find_encoding(disassembler->syntax.mode, bytes, size,
                                             disassembler->ignores_operands, &is_relative);
    struct answer *answer = ptrail_map_get(&disassembler->answers, key_of(&encoding));
    if (answer && !memcmp(&answer->encoding, &encoding, sizeof encoding)) {
        *disassembly = answer->disassembly;
        return NULL;
    }

    struct ptrail_code_address located = ptrail_locate(invocation, space, address);
    *disassembly =
        invocation->host->symbols->disassemble(invocation->context, &located, bytes, size);
    /* The host names a target by what lies at its address now. */
    if (is_relative && !located.is_current)
        disassembly->comment = "";
    /* The two may differ on where an instruction ends. */
    if (is_relative || !encoding.size || disassembly->size != encoding.size)
        return NULL;
    answer = ptrail_arena_allocate(&invocation->arena, sizeof *answer);
    if (!answer || !ptrail_map_put(&disassembler->answers, key_of(&encoding), answer))
        return ptrail_out_of_memory();
    *answer = (struct answer){encoding, *disassembly};
    return NULL;
}

void ptrail_write_disassembly(struct ptrail_writer *out,
                              const struct ptrail_disassembly *disassembly) {
    size_t mnemonic = strlen(disassembly->mnemonic), operands = strlen(disassembly->operands);
    ptrail_write_text(out, disassembly->mnemonic);
    ptrail_write_spaces(out, mnemonic < MNEMONIC_COLUMNS ? MNEMONIC_COLUMNS - mnemonic : 1);
    ptrail_write_text(out, disassembly->operands);
    if (*disassembly->comment) {
        ptrail_write_spaces(out, operands < OPERAND_COLUMNS ? OPERAND_COLUMNS - operands : 0);
        ptrail_write_text(out, " ; ");
        ptrail_write_name(out, disassembly->comment);
    }
}
