#include "valgrind/debug/requests.h"

#include "valgrind/debug/link.h"
#include "valgrind/debug/memory.h"
#include "valgrind/debug/points.h"
#include "valgrind/debug/registers.h"
#include "valgrind/debug/signals.h"
#include "valgrind/debug/threads.h"
#include "valgrind/internals.h"
#include "valgrind/part.h"

static bool serve_thread_request(void) {
    ThreadId id = thread_with_tid((Int)link_message.tid);
    if (!id || !thread_leave_syscall(id))
        return false;
    if (link_message.kind == PTRAIL_STUB_WRITE_REGISTERS)
        registers_write(id, &link_message.thread.registers);
    else if (link_message.kind == PTRAIL_STUB_BEGIN_CALL)
        link_message.value = registers_begin_call(id);
    else if (!registers_end_call(id, link_message.value))
        return false;
    registers_read(id, &link_message.thread.registers);
    return true;
}

static void answer(bool has_succeeded, SizeT size) {
    link_send(has_succeeded ? PTRAIL_STUB_DONE : PTRAIL_STUB_FAILED, has_succeeded ? size : 0);
}

bool requests_serve_next(void) {
    struct ptrail_stub_message *message = &link_message;
    SizeT size = link_receive();
    switch (message->kind) {
    case PTRAIL_STUB_READ_MEMORY:
        answer(true, memory_read(message->address, message->value, message->bytes));
        break;
    case PTRAIL_STUB_WRITE_MEMORY:
        answer(memory_write(message->address, size, message->bytes), 0);
        break;
    case PTRAIL_STUB_FIND_REGION:
        answer(true, memory_find_region(message->address, &message->region));
        break;
    case PTRAIL_STUB_ALLOCATE:
        message->address =
            internals_map_for_program(message->region.size, (int)message->region.permissions);
        answer(message->address != 0, 0);
        break;
    case PTRAIL_STUB_SAVE_VALUES:
        values_part.exits(0, VKI_SIGKILL);
        answer(true, 0);
        break;
    case PTRAIL_STUB_WRITE_REGISTERS:
    case PTRAIL_STUB_BEGIN_CALL:
    case PTRAIL_STUB_END_CALL:
        answer(serve_thread_request(), sizeof message->thread);
        break;
    case PTRAIL_STUB_ADD_POINT:
        points_add(&message->point);
        break;
    case PTRAIL_STUB_REMOVE_POINT:
        points_remove(&message->point);
        break;
    case PTRAIL_STUB_PASS_SIGNALS:
        signals_pass(message->value);
        break;
    case PTRAIL_STUB_PASS_HARMLESS_SIGNALS:
        signals_pass_harmless();
        break;
    case PTRAIL_STUB_RESUME:
        threads_resume(message->actions, size / sizeof *message->actions);
        return false;
    case PTRAIL_STUB_DETACH:
        threads_detach();
        return false;
    default:
        break;
    }
    return true;
}
