#include "lldb/host/second_target.h"

#include "lldb/internals/replay/replay.h"

#include <lldb/API/SBBreakpointLocation.h>

#include <sys/mman.h>
#include <unistd.h>

namespace ptrail {
namespace {

// A second target, and the one whose past it shows.
struct Pair {
    lldb::SBTarget first, second;
    lldb::break_id_t lastCopied; // the breakpoints after it were set in the past
};

Pair *&pairOf(ptrail_context &context, const lldb::SBTarget &target) {
    static const ptrail_state_kind kind = {
        sizeof(Pair *), [](void *state) { delete *static_cast<Pair **>(state); }};
    static Pair *none;
    void *state = ptrail_states_get(&context.session.stateOf(target)->states, &kind);
    return state ? *static_cast<Pair **>(state) : none = nullptr;
}

// What users set for single locations, and the threads' numbers, which breakpoints may name.
void copyDetails(Pair &pair) {
    lldb::SBProcess present = pair.first.GetProcess(), past = pair.second.GetProcess();
    for (size_t index = 0; index < past.GetNumThreads(); index++) {
        lldb::SBThread thread = past.GetThreadAtIndex(index);
        renumberThread(thread, threadIndexFor(present, thread.GetThreadID()));
    }
    for (uint32_t index = 0; index < pair.first.GetNumBreakpoints(); index++) {
        lldb::SBBreakpoint original = pair.first.GetBreakpointAtIndex(index);
        lldb::SBBreakpoint copy = pair.second.FindBreakpointByID(original.GetID());
        pair.lastCopied = original.GetID();
        for (uint32_t place = 0; original.IsEnabled() && place < original.GetNumLocations();
             place++) {
            lldb::SBBreakpointLocation from = original.GetLocationAtIndex(place),
                                       to = copy.FindLocationByAddress(from.GetLoadAddress());
            if (!from.IsEnabled())
                to.SetEnabled(false);
            if (from.GetCondition() && from.GetCondition() != original.GetCondition())
                to.SetCondition(from.GetCondition());
        }
    }
}

// What the user has done to the breakpoints in the past holds for the present too.
void copyChangesBack(Pair &pair) {
    for (uint32_t index = pair.first.GetNumBreakpoints(); index--;) {
        lldb::SBBreakpoint original = pair.first.GetBreakpointAtIndex(index);
        lldb::SBBreakpoint copy = pair.second.FindBreakpointByID(original.GetID());
        if (original.GetID() > pair.lastCopied)
            continue;
        if (!copy) {
            pair.first.BreakpointDelete(original.GetID());
            continue;
        }
        original.SetEnabled(copy.IsEnabled());
        original.SetAutoContinue(copy.GetAutoContinue());
        if (copy.GetCondition() != original.GetCondition())
            original.SetCondition(copy.GetCondition());
    }
    lldb::SBBreakpointList added(pair.second), created(pair.first);
    for (uint32_t index = 0; index < pair.second.GetNumBreakpoints(); index++)
        if (lldb::SBBreakpoint each = pair.second.GetBreakpointAtIndex(index);
            each.GetID() > pair.lastCopied)
            added.Append(each);
    if (int file = added.GetSize() ? memfd_create("breakpoints", MFD_CLOEXEC) : -1; file >= 0) {
        lldb::SBFileSpec path(("/proc/self/fd/" + std::to_string(file)).c_str(), false);
        if (pair.second.BreakpointsWriteToFile(path, added).Success())
            pair.first.BreakpointsCreateFromFile(path, created);
        close(file);
    }
}

void deletePair(ptrail_context &context, Pair pair) {
    copyChangesBack(pair);
    Muted process(pair.second.GetProcess().GetBroadcaster()); // it would be said to have detached
    context.debugger.DeleteTarget(pair.second);
    context.debugger.SetSelectedTarget(pair.first);
}

} // namespace

ptrail_error *createEmptyTarget(lldb::SBDebugger &debugger, const char *triple,
                                lldb::SBTarget &target) {
    lldb::SBPlatform platform = debugger.GetSelectedPlatform();
    lldb::SBError error;
    target = debugger.CreateTarget("", triple, nullptr, false, error);
    // LLDB may have selected a remote one for the triple, on which the next `run` would fail.
    debugger.SetSelectedPlatform(platform);
    if (!target.IsValid())
        return ptrail_fail("could not create a target for the triple \"%s\": %s", triple,
                           error.Fail() ? error.GetCString() : "unknown error");
    return nullptr;
}

ptrail_error *openSecondTarget(ptrail_context *context, const char *triple, ptrail_target **target,
                               uint32_t *index) {
    lldb::SBDebugger &debugger = context->debugger;
    lldb::SBTarget first = context->target, second;
    for (uint32_t each = debugger.GetNumTargets(); each--;)
        if (Pair *pair = pairOf(*context, debugger.GetTargetAtIndex(each));
            pair && pair->first == first)
            deletePair(*context, *pair);
    ptrail_error *error = nullptr;
    withBreakpointsOf(first, [&] {
        error = createEmptyTarget(debugger, triple, second);
        return second;
    });
    PTRAIL_TRY(error);
    shareSourceMap(first, second);
    pairOf(*context, second) = new Pair{first, second, 0};
    debugger.SetSelectedTarget(second);
    context->target = second;
    *target = context->session.stateOf(second);
    *index = debugger.GetIndexOfTarget(second);
    return nullptr;
}

bool closeSecondTarget(ptrail_context *context, uint32_t *index) {
    Pair *pair = pairOf(*context, context->target);
    if (!pair || !pair->first.IsValid())
        return false;
    deletePair(*context, *pair);
    *index = context->debugger.GetIndexOfTarget(pair->first);
    return true;
}

bool isSecondTarget(ptrail_context &context) {
    return pairOf(context, context.target);
}

void completeSecondTarget(ptrail_context &context) {
    copyDetails(*pairOf(context, context.target));
}

} // namespace ptrail
