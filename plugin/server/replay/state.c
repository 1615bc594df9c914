/* Registers and memory at the replay's moment, as far as the trace holds them. */
#include "server/replay/internals.h"

#include "server/protocol/registers.h"

#include <elf.h>

struct ptrail_error *ptrail_replay_moment_of(struct ptrail_replay *replay,
                                             const struct ptrail_replay_thread *thread, uint64_t id,
                                             struct ptrail_moment *moment) {
    struct ptrail_statistics statistics;
    *moment = (struct ptrail_moment){0};
    if (!replay->values || !thread->traced || id == PTRAIL_NOT_BEGUN)
        return NULL;
    PTRAIL_TRY(ptrail_thread_statistics(thread->traced, &statistics));
    return ptrail_values_locate(replay->values, thread->traced, PTRAIL_MIN(id, statistics.items),
                                moment);
}

struct ptrail_moment ptrail_replay_now(const struct ptrail_replay *replay) {
    return replay->values && replay->stop.position.id == PTRAIL_NO_ID
               ? ptrail_values_end(replay->values)
               : replay->stop.thread->moment;
}

bool ptrail_replay_knows_values(const struct ptrail_replay *replay,
                                const struct ptrail_replay_thread *thread) {
    return !replay->hides_values && thread->moment.has_registers &&
           ptrail_replay_now(replay).has_memory;
}

bool ptrail_replay_has_values(struct ptrail_replay *replay, uint64_t protocol_id) {
    if (!replay->is_past)
        return true;
    pthread_mutex_lock(&replay->mutex);
    struct ptrail_replay_thread *thread =
        replay->values ? ptrail_replay_find(replay, protocol_id) : NULL;
    bool is_known = !thread || thread->is_located;
    bool has_values = thread && ptrail_replay_knows_values(replay, thread);
    pthread_mutex_unlock(&replay->mutex);
    if (is_known || !ptrail_replay_lock_trace(replay, -1))
        return has_values;
    if ((thread = ptrail_replay_find(replay, protocol_id))) {
        ptrail_error_destroy(ptrail_replay_locate(replay, thread));
        has_values = ptrail_replay_knows_values(replay, thread);
    }
    ptrail_replay_unlock_trace(replay);
    return has_values;
}

bool ptrail_replay_had_values(const struct ptrail_replay *replay) {
    return !replay->is_past || !replay->lacks_values;
}

void ptrail_replay_view_memory(struct ptrail_replay *replay, enum ptrail_memory_view view) {
    pthread_mutex_lock(&replay->mutex);
    replay->memory_view = replay->stop.kind == PTRAIL_REPLAY_WRITE ? view : PTRAIL_VIEW_NOW;
    pthread_mutex_unlock(&replay->mutex);
}

_Static_assert((int)PTRAIL_VECTORS == PTRAIL_REMOTE_CS && (int)PTRAIL_RIP == PTRAIL_REMOTE_RIP,
               "both number the scalar registers alike");

/* Where a register's bytes are, or null if it is not known. */
static const void *find_register(const struct ptrail_registers *registers, uint64_t number) {
    if (number < PTRAIL_VECTORS)
        return registers->known >> number & 1 ? &registers->scalars[number] : NULL;
    if (number < PTRAIL_REMOTE_XMM0 || number >= PTRAIL_REMOTE_REGISTER_COUNT ||
        !(registers->known >> PTRAIL_VECTORS & 1))
        return NULL;
    return number < PTRAIL_REMOTE_YMM0H
               ? registers->vectors[number - PTRAIL_REMOTE_XMM0]
               : registers->vectors[number - PTRAIL_REMOTE_YMM0H] + PTRAIL_LARGEST_REMOTE_REGISTER;
}

size_t ptrail_replay_read_register(struct ptrail_replay *replay,
                                   const struct ptrail_replay_thread *thread, uint64_t number,
                                   uint8_t *bytes) {
    struct ptrail_registers registers = {0};
    if (number == PTRAIL_REMOTE_RIP) {
        registers.scalars[PTRAIL_RIP] = ptrail_replay_told_address(replay, thread);
        registers.known = registers.scalars[PTRAIL_RIP] ? 1 << PTRAIL_RIP : 0;
    } else if (ptrail_replay_knows_values(replay, thread)) {
        struct ptrail_error *error =
            ptrail_values_registers(replay->values, &thread->moment, &registers);
        if (error)
            registers.known = 0;
        ptrail_error_destroy(error);
    }
    const void *found = find_register(&registers, number);
    if (!found)
        return 0;
    size_t size =
        ptrail_triple_is_32_bit(replay->process->triple) ? 4 : ptrail_remote_register_size(number);
    memcpy(bytes, found, size);
    return size;
}

enum { MOST_SEGMENTS = 64 };

static size_t read_part(struct ptrail_data *file, uint64_t offset, size_t size, void *out) {
    if (offset > file->size || size > file->size - offset)
        return 0;
    struct ptrail_error *error = ptrail_data_read(file, offset, size, out);
    ptrail_error_destroy(error);
    return error ? 0 : size;
}

/* From a segment that is never writable, if `space` has the module's code. */
static size_t read_constants(const struct ptrail_module *module, const struct ptrail_space *space,
                             uint64_t address, size_t size, uint8_t *bytes) {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    const struct ptrail_mapping *code = ptrail_space_next(space, module->load_address);
    if (!module->is_elf || !module->data || address < module->load_address || !code ||
        code->module != module || !read_part(module->data, 0, sizeof header, &header) ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MOST_SEGMENTS ||
        !read_part(module->data, header.e_phoff, header.e_phnum * sizeof *segments, segments))
        return 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        uint64_t offset = address - module->bias - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && offset < segment->p_filesz)
            return read_part(module->data, segment->p_offset + offset,
                             PTRAIL_MIN(size, segment->p_filesz - offset), bytes);
    }
    return 0;
}

/* Without values, code and constants are all the memory there is. */
size_t ptrail_replay_read_memory(struct ptrail_replay *replay, uint64_t address, size_t size,
                                 uint8_t *bytes) {
    struct ptrail_moment moment =
        replay->memory_view == PTRAIL_VIEW_BEFORE_WRITE  ? replay->stop.before_write
        : replay->memory_view == PTRAIL_VIEW_AFTER_WRITE ? replay->stop.after_write
                                                         : ptrail_replay_now(replay);
    size_t count = 0;
    if (moment.has_memory && !replay->hides_values)
        ptrail_error_destroy(
            ptrail_values_read(replay->values, &moment, address, size, bytes, &count));
    const struct ptrail_space *space = ptrail_replay_space(replay);
    if (!count)
        ptrail_error_destroy(ptrail_space_read(space, address, size, bytes, &count));
    for (size_t index = 0; !count && index < replay->process->modules.count; index++)
        count = read_constants(replay->process->modules.items[index], space, address, size, bytes);
    return count;
}
