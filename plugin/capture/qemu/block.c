#include "capture/qemu/block.h"

#include "base/arena.h"
#include "base/map.h"
#include "capture/qemu/guest.h"
#include "capture/qemu/pages.h"
#include "capture/qemu/shared.h"

#include <Zydis/Zydis.h>
#include <string.h>

/* QEMU forgets its translations at each stop, so equal blocks are made only once. */
static struct ptrail_map known_blocks;
static struct ptrail_arena arena;

static enum block_exit exit_of(const ZydisDecodedInstruction *instruction) {
    bool is_direct = instruction->raw.imm[0].is_relative;
    bool is_near = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return EXIT_CONDITIONAL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return is_direct ? EXIT_DIRECT : EXIT_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        /* A call to the next instruction only fetches its address, and is never returned from. */
        if (is_direct)
            return instruction->raw.imm[0].value.s ? EXIT_CALL : EXIT_DIRECT;
        return is_near ? EXIT_INDIRECT_CALL : EXIT_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_RET:
        return is_near ? EXIT_RETURN : EXIT_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return EXIT_TO_KERNEL;
    default:
        return EXIT_DIRECT;
    }
}

static void classify(struct block *block, const struct qemu_plugin_tb *tb, const uint8_t *bytes) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction last;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL,
                                                   bytes + (block->last - block->start),
                                                   block->end - block->last, &last))) {
        block->exit = exit_of(&last);
        if (last.raw.imm[0].is_relative)
            block->target = block->end + (uint64_t)last.raw.imm[0].value.s;
    } else if (block->count > 1) {
        /* QEMU 7 and 8 list part of an instruction that crosses a page, but do not run it. */
        block->end = block->last;
        block->last = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, --block->count - 1));
    }
}

static const struct block *intern(const struct block *block) {
    uint64_t key = block->start ^ (uint64_t)block->count << 48;
    struct block *known = ptrail_map_get(&known_blocks, key);
    if (known && !memcmp(known, block, sizeof *block))
        return known;
    known = ptrail_arena_allocate(&arena, sizeof *known);
    if (!known || !ptrail_map_put(&known_blocks, key, known))
        give_up("out of memory");
    *known = *block;
    return known;
}

const struct block *block_describe(const struct qemu_plugin_tb *tb) {
    size_t count = qemu_plugin_tb_n_insns(tb);
    const struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(tb, 0);
    const struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(tb, count - 1);
    struct block block = {.start = qemu_plugin_insn_vaddr(first),
                          .last = qemu_plugin_insn_vaddr(last),
                          .count = (uint16_t)count};
    block.end = block.last + qemu_plugin_insn_size(last);
    /* The vsyscall page has no bytes. */
    const uint8_t *bytes = qemu_plugin_insn_haddr(first);
    if (bytes && block.end > block.start) {
        guest_locate(block.start, bytes);
        block.epoch = pages_log(block.start, bytes, block.end - block.start);
        classify(&block, tb, bytes);
    }
    return intern(&block);
}
