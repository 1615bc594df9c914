"""Debugs busy.c under the emulator, each check in a debugger of its own."""

import json
import os
import signal
import time
import traceback
from pathlib import Path

import lldb

PLUGIN = next(
    line.split(maxsplit=5)[5]
    for line in Path("/proc/self/maps").read_text().splitlines()
    if line.endswith("/libptrail.so")
)


class Session:
    def __init__(self):
        self.debugger = lldb.SBDebugger.Create(False)
        self.debugger.SetAsync(False)
        self.run(f"plugin load '{PLUGIN}'")
        self.run("settings set plugin.trace.intel-pt.recorder emulator")
        self.run("settings set auto-confirm true")
        self.target = self.debugger.CreateTarget("busy")
        self.run("breakpoint set -n ready")

    def run(self, command):
        result = lldb.SBCommandReturnObject()
        self.debugger.GetCommandInterpreter().HandleCommand(command, result)
        assert result.Succeeded(), f"{command}: {result.GetError()}"
        return result.GetOutput() + result.GetError()

    def launch(self, arguments, options=""):
        self.run(f"process trace launch {options} -- {arguments}")
        self.process = self.target.GetProcess()
        self.pid = self.process.GetProcessID()

    def items(self, thread, options):
        text = self.run(f"thread trace dump instructions -j -r {options} {thread.GetIndexID()}")
        items = json.loads(text)
        assert not any("error" in item for item in items), items
        return items

    def addresses(self, thread, options="-f -a"):
        return [int(item["loadAddress"], 16) for item in self.items(thread, options)]

    def stopped_thread(self, reason):
        (thread,) = (thread for thread in self.process if thread.GetStopReason() == reason)
        return thread

    def function(self, name):
        return self.target.FindFunctions(name)[0].function.addr.GetLoadAddress(self.target)

    def progress(self):
        """Memory is read past LLDB, which would cache it."""
        address = self.target.FindFirstGlobalVariable("counts").GetLoadAddress()
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            counts = os.pread(memory.fileno(), 32, address)
        return [counts[i : i + 8] for i in range(0, 32, 8)]

    def await_state(self, *states):
        event = lldb.SBEvent()
        while self.debugger.GetListener().WaitForEvent(30, event):
            restarted = lldb.SBProcess.GetRestartedFromEvent(event)
            if lldb.SBProcess.GetStateFromEvent(event) in states and not restarted:
                return
        raise AssertionError(f"the process never reached {states}")

    def interrupt_soon(self):
        self.debugger.SetAsync(True)
        self.run("continue")
        self.await_state(lldb.eStateRunning)
        time.sleep(0.05)
        self.run("process interrupt")
        self.await_state(lldb.eStateStopped)
        self.debugger.SetAsync(False)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def is_gone(pid):
    try:
        return " Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def check_threads_stand_still(session):
    session.launch("spin")
    before = session.progress()
    time.sleep(0.05)
    assert session.progress() == before
    assert sorted(thread.GetThreadID() for thread in session.process)[0] == session.pid
    assert len(session.process) == 5

    # Only the thread that steps moves, from where it was said to be.
    spinner = session.process.GetThreadByIndexID(4)
    visited = []
    for _ in range(12):
        visited.append(spinner.GetFrameAtIndex(0).GetPC())
        session.run("thread step-inst -m this-thread 4")
    assert session.addresses(spinner, "-c 12")[::-1] == visited
    assert [a == b for a, b in zip(session.progress(), before, strict=True)].count(False) == 1

    # A thread in a system call can run an expression, and then goes on waiting.
    waiter = session.process.GetThreadByIndexID(2)
    value = waiter.GetFrameAtIndex(0).EvaluateExpression("(int)gettid()")
    assert value.GetValueAsSigned() == waiter.GetThreadID()
    session.interrupt_soon()
    assert len(session.process) == 5
    assert all(session.addresses(thread, "-c 5") for thread in session.process)


def check_no_breakpoint_hit_is_lost(session):
    breakpoint = session.target.BreakpointCreateByName("count")
    breakpoint.SetAutoContinue(True)
    session.launch("rounds 1")
    assert session.process.GetSelectedThread().GetFrameAtIndex(0).GetFunctionName() == "ready"
    assert breakpoint.GetHitCount() == 200, breakpoint.GetHitCount()


def check_stepping_leaves_the_trace_of_a_run(session):
    session.launch("sleep")
    thread = session.process.GetSelectedThread()
    session.run("breakpoint set -n clock_nanosleep")
    session.run("continue")
    visited = []
    for _ in range(25):
        visited.append(thread.GetFrameAtIndex(0).GetPC())
        session.run("stepi")
    assert session.addresses(thread, "-c 25")[::-1] == visited
    assert "syscall" in session.run("thread trace dump instructions -c 25")


def check_an_interrupt_does_not_cut_a_sleep_short(session):
    session.launch("sleep")
    session.interrupt_soon()
    session.run("continue")
    assert session.process.GetExitStatus() == 5


def check_a_handler_that_blocks_all_signals_can_be_interrupted(session):
    session.launch("handler")
    session.interrupt_soon()
    assert session.function("count") in session.addresses(session.process.GetThreadAtIndex(0), "")


def check_the_program_cannot_close_the_connection(session):
    session.launch("close")
    assert session.process.GetState() == lldb.eStateStopped


def check_children_stay_out_of_the_trace(session):
    session.launch("children")
    addresses = session.addresses(session.process.GetSelectedThread())
    assert session.function("main") in addresses
    assert session.function("count") not in addresses
    session.run("continue")
    assert session.process.GetExitStatus() == 7


def check_exited_threads_are_kept_while_there_is_room(session):
    session.launch("rounds 100", "-s 64k -l 2m")
    assert "warning" not in session.run("trace save saved")
    threads = json.loads(Path("saved/trace.json").read_text())["processes"][0]["threads"]
    assert len(threads) == 32


def check_each_thread_past_the_limit_stops_the_process(session):
    session.launch("crowd", "-s 4k -l 12k")
    for _ in range(2):
        thread = session.stopped_thread(lldb.eStopReasonProcessorTrace)
        assert f"Thread {thread.id} can't be traced as" in thread.GetStopDescription(200)
        assert session.addresses(session.process.GetThreadByIndexID(1), "-c 1")
        session.run("continue")
    session.stopped_thread(lldb.eStopReasonBreakpoint)


def check_an_exec_stops_the_program_and_then_ends_it(session):
    session.launch("exec")
    assert "/touch: 'detach'" in session.stopped_thread(
        lldb.eStopReasonProcessorTrace
    ).GetStopDescription(400)
    assert "syscall" in session.run("thread trace dump instructions -c 1")
    session.run("continue")
    assert "cannot follow the exec of" in session.process.GetExitDescription()
    eventually(lambda: is_gone(session.pid))
    assert not Path("touched").exists()


def check_a_detached_program_can_exec(session):
    session.launch("exec")
    session.run("process detach")
    eventually(Path("touched").exists)


def check_a_program_can_stop_itself(session):
    for raised in signal.SIGSTOP, signal.SIGTSTP:
        session.launch(f"raise {raised.value}")
        assert "SIGSTOP" in session.stopped_thread(lldb.eStopReasonSignal).GetStopDescription(100)
        session.run("continue")
        session.run("continue")
        assert session.process.GetExitStatus() == 6


def check_a_program_can_kill_itself(session):
    session.launch(f"raise {signal.SIGKILL.value}")
    assert session.process.GetExitStatus() == signal.SIGKILL


def check_a_detached_program_runs_to_its_end(session):
    session.launch("sleep")
    Path("slept").unlink(missing_ok=True)
    session.run("process detach")
    eventually(Path("slept").exists)


def check_kill(session):
    session.launch("spin")
    session.run("thread trace dump instructions")
    session.run("kill")
    eventually(lambda: is_gone(session.pid) and not held_files())


def check_a_native_run_frees_the_trace(session):
    session.launch("spin")
    session.run("thread trace dump instructions")
    session.run("run sleep")
    eventually(lambda: is_gone(session.pid) and not held_files())


def check_target_delete(session):
    session.launch("spin")
    session.run("thread trace dump instructions")
    session.run("target delete")
    eventually(lambda: is_gone(session.pid) and not held_files())


def held_files():
    links = [os.path.realpath(entry) for entry in Path("/proc/self/fd").iterdir()]
    links += Path("/proc/self/maps").read_text().splitlines()
    folder = lldb.SBHostOS.GetLLDBPath(lldb.ePathTypeLLDBTempSystemDir).fullpath
    links += os.listdir(folder)
    return [link for link in links if any(s in link for s in ("memfd:ptrail", "pidfd", ".socket"))]


def __lldb_init_module(*_):
    try:
        for name, check in list(globals().items()):
            if name.startswith("check_"):
                session = Session()
                check(session)
                lldb.SBDebugger.Destroy(session.debugger)
                eventually(lambda pid=session.pid: is_gone(pid) and not held_files())
        print("all checks passed")
    except Exception:
        traceback.print_exc()
