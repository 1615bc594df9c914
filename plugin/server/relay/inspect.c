/* The memory and the registers of a process that stands still. */
#include "server/protocol/registers.h"
#include "server/protocol/reply.h"
#include "server/relay/request.h"

#include <inttypes.h>
#include <sys/mman.h>

static const struct {
    const char *letter;
    unsigned bit;
} permissions[] = {{"r", PROT_READ}, {"w", PROT_WRITE}, {"x", PROT_EXEC}};

bool ptrail_relay_read_memory(struct ptrail_relay_request *request) {
    uint64_t wanted, address = ptrail_gdb_take_range(&request->packet, &wanted);
    size_t size =
        request->packet.malformed ? 0 : ptrail_debuggee_read(request->debuggee, address, wanted);
    if (size)
        ptrail_reply_hex(request->reply, request->debuggee->message.bytes, size);
    return size;
}

bool ptrail_relay_write_memory(struct ptrail_relay_request *request) {
    struct ptrail_stub_message *message = &request->debuggee->message;
    struct ptrail_gdb_packet *packet = &request->packet;
    uint64_t size;
    message->address = ptrail_gdb_take_range(packet, &size);
    ptrail_gdb_expect(packet, ":");
    request->debuggee->changes++;
    return ptrail_gdb_take_hex(packet, message->bytes, sizeof message->bytes) == size &&
           !packet->malformed &&
           ptrail_debuggee_ask(request->debuggee, PTRAIL_STUB_WRITE_MEMORY, size) &&
           ptrail_relay_agree(request);
}

bool ptrail_relay_describe_region(struct ptrail_relay_request *request) {
    const struct ptrail_stub_region *region = &request->debuggee->message.region;
    request->debuggee->message.address = ptrail_gdb_take_number(&request->packet);
    if (request->packet.malformed ||
        !ptrail_debuggee_ask(request->debuggee, PTRAIL_STUB_FIND_REGION, 0))
        return false;
    ptrail_write_format(request->reply, "start:%" PRIx64 ";size:%" PRIx64 ";", region->start,
                        region->size);
    if (!region->is_mapped)
        return true;
    ptrail_write_text(request->reply, "permissions:");
    for (size_t i = 0; i < PTRAIL_COUNT_OF(permissions); i++)
        if (region->permissions & permissions[i].bit)
            ptrail_write_text(request->reply, permissions[i].letter);
    ptrail_write_text(request->reply, ";name:");
    ptrail_reply_hex(request->reply, region->path, strnlen(region->path, sizeof region->path));
    ptrail_write_char(request->reply, ';');
    return true;
}

bool ptrail_relay_allocate(struct ptrail_relay_request *request) {
    struct ptrail_stub_message *message = &request->debuggee->message;
    message->region.size = ptrail_gdb_take_number(&request->packet);
    message->region.permissions = 0;
    ptrail_gdb_expect(&request->packet, ",");
    for (size_t i = 0; i < PTRAIL_COUNT_OF(permissions); i++)
        if (ptrail_gdb_take(&request->packet, permissions[i].letter))
            message->region.permissions |= permissions[i].bit;
    if (request->packet.malformed ||
        !ptrail_debuggee_ask(request->debuggee, PTRAIL_STUB_ALLOCATE, sizeof message->region))
        return false;
    ptrail_reply_number(request->reply, message->address);
    return true;
}

/* The one that the packet's suffix names, or null. See stop_reply.c for a fork. */
static struct ptrail_stub_thread *thread_of(const struct ptrail_relay_request *request) {
    const struct ptrail_debuggee *debuggee = request->debuggee;
    struct ptrail_gdb_packet field;
    if (!ptrail_gdb_find(request->packet, "thread:", &field))
        return NULL;
    struct ptrail_stub_thread *thread =
        ptrail_debuggee_thread(debuggee, ptrail_gdb_take_thread(&field).tid);
    return ptrail_debuggee_is_at_fork(debuggee) ? debuggee->threads.items : thread;
}

/* Any of these requests may bring the thread out of a system call, which changes its registers. */
static bool ask_about(struct ptrail_relay_request *request, struct ptrail_stub_thread *thread,
                      enum ptrail_stub_message_kind kind) {
    struct ptrail_stub_message *message = &request->debuggee->message;
    if (!thread || request->packet.malformed)
        return false;
    message->tid = thread->tid;
    if (!ptrail_debuggee_ask(request->debuggee, kind, sizeof message->thread))
        return false;
    request->debuggee->changes++;
    thread->registers = message->thread.registers;
    return true;
}

bool ptrail_relay_read_register(struct ptrail_relay_request *request) {
    const struct ptrail_stub_thread *thread = thread_of(request);
    uint64_t number = ptrail_gdb_take_number(&request->packet);
    unsigned size = ptrail_remote_register_size(number);
    if (!thread || !size || request->packet.malformed)
        return false;
    ptrail_reply_hex(
        request->reply,
        (const char *)&thread->registers + ptrail_remote_register_offset((unsigned)number), size);
    return true;
}

bool ptrail_relay_write_register(struct ptrail_relay_request *request) {
    struct ptrail_stub_thread *thread = thread_of(request);
    struct ptrail_stub_thread *changed = &request->debuggee->message.thread;
    uint64_t number = ptrail_gdb_take_number(&request->packet);
    unsigned size = ptrail_remote_register_size(number);
    ptrail_gdb_expect(&request->packet, "=");
    if (!thread || !size)
        return false;
    *changed = *thread;
    char *bytes = (char *)&changed->registers + ptrail_remote_register_offset((unsigned)number);
    return ptrail_gdb_take_hex(&request->packet, bytes, size) == size &&
           ask_about(request, thread, PTRAIL_STUB_WRITE_REGISTERS) && ptrail_relay_agree(request);
}

/* The debugger saves a thread's registers only to call a function in it. */
bool ptrail_relay_begin_call(struct ptrail_relay_request *request) {
    if (!ask_about(request, thread_of(request), PTRAIL_STUB_BEGIN_CALL))
        return false;
    ptrail_write_decimal(request->reply, request->debuggee->message.value);
    return true;
}

bool ptrail_relay_end_call(struct ptrail_relay_request *request) {
    /* The one number of the protocol that is decimal. */
    uint64_t id = 0;
    for (struct ptrail_gdb_packet digits = request->packet; digits.size && *digits.text != ';';
         digits.text++, digits.size--)
        id = 10 * id + (uint64_t)(*digits.text - '0');
    request->debuggee->message.value = id;
    return ask_about(request, thread_of(request), PTRAIL_STUB_END_CALL) &&
           ptrail_relay_agree(request);
}
