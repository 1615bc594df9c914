"""Debugs busy.c under the emulator, each check in a debugger of its own.

$PART, from 0 to 2, chooses a third of the checks.
"""

import json
import os
import signal
import time
import traceback
from pathlib import Path

import lldb
import lldb_session

PLUGIN = next(
    line.split(maxsplit=5)[5]
    for line in Path("/proc/self/maps").read_text().splitlines()
    if line.endswith("/libptrail.so")
)


class Session(lldb_session.Session):
    def __init__(self):
        super().__init__(lldb.SBDebugger.Create(False))
        self.run(f"plugin load '{PLUGIN}'")
        self.run("settings set plugin.trace.intel-pt.recorder emulator")
        self.run("settings set auto-confirm true")
        # These two are shared by all debuggers.
        self.run("settings clear target.process.stop-on-exec")
        self.run("settings clear target.process.follow-fork-mode")
        self.target = self.debugger.CreateTarget("busy")
        self.run("breakpoint set -n ready")

    def launch(self, arguments, options=""):
        self.run(f"process trace launch {options} -- {arguments}")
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

    def variable(self, name):
        return self.target.FindFirstGlobalVariable(name).GetLoadAddress()

    def hits(self, name):
        return self.json(f"search -n {name}")

    def progress(self):
        """Memory is read past LLDB, which would cache it."""
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            counts = os.pread(memory.fileno(), 32, self.variable("counts"))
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


def check_a_timer_does_not_repeat_a_hit(session):
    breakpoint = session.target.BreakpointCreateByName("count")
    breakpoint.SetAutoContinue(True)
    session.launch("timer")
    assert breakpoint.GetHitCount() == 50, breakpoint.GetHitCount()
    assert session.hits("note_sender")


def check_a_timer_does_not_stop_the_program(session):
    session.run("log enable -f packets gdb-remote packets")
    session.launch("timer awaited")
    session.run("log disable gdb-remote")
    assert session.hits("note_sender")
    packets = Path("packets").read_text(errors="replace")
    assert "$T05" in packets
    assert f"$T{signal.SIGALRM:02x}" not in packets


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


def check_a_thread_past_the_limit_stops_the_process(session):
    session.launch("crowd", "-l 64k")
    thread = session.stopped_thread(lldb.eStopReasonProcessorTrace)
    assert f"Thread {thread.id} can't be traced as" in thread.GetStopDescription(200)


def check_a_call_does_not_wake_a_thread_that_waits_for_signals(session):
    session.launch("sigwait")
    assert session.process.thread[1].frame[0].EvaluateExpression("(int)getpid()").signed > 0
    session.run("continue")
    assert session.process.GetExitStatus() == signal.SIGUSR2


def check_a_thread_can_outlive_the_first(session):
    session.launch("outlive")
    assert [thread.idx for thread in session.process] == [2]
    assert f"= {session.pid}" in session.run("expression (int)getpid()")
    session.run("continue")
    assert session.process.GetExitStatus() == 3


def check_nobody_else_can_reach_the_program(session):
    session.launch("spin")
    ours = {
        os.path.realpath(entry).rsplit("/")[-1]
        for pid in ("self", session.pid)
        for entry in Path(f"/proc/{pid}/fd").iterdir()
    }
    sockets = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
    unnamed = {f"socket:[{fields[6]}]" for fields in sockets if len(fields) == 7}
    assert len(ours & unnamed) >= 4 and not any("socket:" in link for link in ours - unnamed)


def check_an_exec_stops_and_keeps_the_history(session):
    session.launch("exec ./busy rounds 1")
    thread = session.stopped_thread(lldb.eStopReasonExec)
    assert len(session.hits("execl")) == 1
    session.run("continue")
    assert thread.GetProcess().GetSelectedThread().frame[0].name == "ready"
    assert len(session.hits("main")) == 2


def check_an_exec_need_not_stop(session):
    session.run("settings set target.process.stop-on-exec false")
    session.launch("exec env A=1 sh -c 'exec ./busy catch'")
    assert session.stopped_thread(lldb.eStopReasonSignal).frame[1].name == "main"
    assert session.target.GetExecutable().basename == "busy"


def check_the_debugger_can_follow_a_child(session):
    session.run("settings set target.process.follow-fork-mode child")
    for way in "fork", "spawn":
        session.launch(f"{way} ./busy raise 0")
        session.stopped_thread(lldb.eStopReasonExec)
        session.run("continue")
        assert session.stopped_thread(lldb.eStopReasonBreakpoint).id == session.process.id
        parent = int(Path(f"/proc/{session.process.id}/stat").read_text().split()[3])
        assert parent != os.getpid() and len(session.hits("raise")) == 1
        session.run("continue")
        assert session.process.GetExitStatus() == 6
        eventually(lambda parent=parent: is_gone(parent))


def check_the_crash_of_a_child_is_reported(session):
    with open("errors", "w") as errors:
        session.debugger.SetErrorFileHandle(errors, False)
        session.launch("fork ./busy crash")
        session.run("continue")
        assert session.process.GetExitStatus() == 100 + signal.SIGSEGV
        eventually(lambda: "(busy) crashed with SIGSEGV" in Path("errors").read_text())


def check_kill_leaves_no_child(session):
    session.launch("daemon")
    child = session.target.FindFirstGlobalVariable("child").signed
    assert not is_gone(child)
    session.run("kill")
    eventually(lambda: is_gone(child))


def check_a_child_outlives_the_program_until_the_next_launch(session):
    session.launch("daemon")
    child = session.target.FindFirstGlobalVariable("child").signed
    session.run("continue")
    time.sleep(0.1)
    assert not is_gone(child)
    session.launch("sleep")
    eventually(lambda: is_gone(child))


def check_functions_can_be_called_at_a_crash(session):
    for kind in "crash", "jump":
        session.launch(kind)
        thread = session.stopped_thread(lldb.eStopReasonSignal)
        address = 0x40 if kind == "jump" else session.variable("counts") + (8 << 40)
        assert f"(fault address={address:#x})" in thread.GetStopDescription(200)
        session.run(f"trace save {kind}")
        (saved,) = json.loads(Path(f"{kind}/trace.json").read_text())["processes"][0]["threads"]
        assert int(saved["ending"]["faultAddress"], 16) == address, saved
        before = session.run("thread trace dump instructions -j -e -c 20")
        assert f"= {session.pid}" in session.run("expression (int)getpid()")
        assert session.run("thread trace dump instructions -j -e -c 20") == before
        session.run("continue")
        assert session.process.GetExitStatus() == signal.SIGSEGV


def check_a_signal_arrives_as_it_was_sent_unless_withheld(session):
    for calls, passes, status in (False, True, 9), (True, True, 9), (False, False, 0):
        session.launch("catch")
        session.stopped_thread(lldb.eStopReasonSignal)
        session.process.GetUnixSignals().SetShouldSuppress(signal.SIGUSR1, not passes)
        if calls:
            session.run("expression (int)getpid()")
        session.run("continue")
        session.run("continue")
        assert session.process.GetExitStatus() == status, (calls, passes)


def check_registers_can_be_read_and_written(session):
    session.run("breakpoint set -n scale --skip-prologue false")
    session.launch("float")
    assert "{1.5 0}" in session.run("register read -f float64[] xmm0")
    assert "0x00001f80" in session.run("register read mxcsr")
    assert "= 5" in session.run("expression scale(2.5, 2)")
    session.run("register write xmm0 '{0 0 0 0 0 0 0x24 0x40 0 0 0 0 0 0 0 0}'")
    session.run("register write rdi 3")
    session.run("continue")
    session.run("continue")
    assert session.process.GetExitStatus() == 30


def check_there_can_be_many_watchpoints(session):
    session.launch("watch")
    for index in range(8):
        session.run(f"watchpoint set variable -w write watched[{8 * index}]")
    session.run("watchpoint set variable -w read watched[1]")
    for number in range(1, 10):
        session.run("continue")
        thread = session.stopped_thread(lldb.eStopReasonWatchpoint)
        assert thread.GetStopReasonDataAtIndex(0) == number
        values = session.target.FindFirstGlobalVariable("watched")
        assert sum(bool(value.signed) for value in values) == min(number, 8)
    session.run("continue")
    session.stopped_thread(lldb.eStopReasonBreakpoint)


def check_an_asynchronous_launch_stops_at_a_breakpoint(session):
    session.debugger.SetAsync(True)
    session.launch("sleep")
    session.await_state(lldb.eStateStopped)
    assert session.stopped_thread(lldb.eStopReasonBreakpoint).frame[0].name == "ready"


def check_a_signal_can_be_sent_to_a_running_program(session):
    session.launch("spin")
    session.debugger.SetAsync(True)
    session.run("continue")
    session.await_state(lldb.eStateRunning)
    time.sleep(0.05)
    session.run("process signal SIGTERM")
    session.await_state(lldb.eStateExited)
    assert session.process.GetExitStatus() == signal.SIGTERM


def check_a_detached_program_can_exec(session):
    session.launch("exec touch touched")
    session.run("process detach")
    eventually(Path("touched").exists)


def check_a_program_can_stop_itself(session):
    for raised in signal.SIGSTOP, signal.SIGTSTP:
        session.launch(f"raise {raised.value}")
        assert raised.name in session.stopped_thread(lldb.eStopReasonSignal).GetStopDescription(99)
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


def check_kill_keeps_the_trace_and_the_crash(session):
    session.launch("crash")
    before = session.run("thread trace backtrace").splitlines()
    session.run("kill")
    assert is_gone(session.pid)
    after = session.run("thread trace backtrace").splitlines()
    assert after[1:] == before[1:] and "SIGSEGV" in after[0], after


def check_kill_in_the_past_keeps_the_crash(session):
    session.launch("crash")
    session.run("thread trace goto 100")
    session.run("kill")
    assert "SIGSEGV" in session.run("thread trace backtrace").splitlines()[0]


def check_a_native_run_frees_the_trace(session):
    session.launch("spin")
    session.run("thread trace dump instructions")
    session.run("run raise 0")
    session.run("continue")
    eventually(lambda: is_gone(session.pid) and not held_files())


def check_target_delete(session):
    session.launch("spin")
    session.run("thread trace dump instructions")
    session.run("target delete")
    eventually(lambda: is_gone(session.pid) and not held_files())


def held_files():
    links = [os.path.realpath(entry) for entry in Path("/proc/self/fd").iterdir()]
    links += Path("/proc/self/maps").read_text().splitlines()
    return [link for link in links if "memfd:ptrail" in link or "socket:" in link]


def __lldb_init_module(*_):
    try:
        checks = [check for name, check in globals().items() if name.startswith("check_")]
        for check in checks[int(os.environ["PART"]) :: 3]:
            print(check.__name__, flush=True)
            session = Session()
            check(session)
            lldb.SBDebugger.Destroy(session.debugger)
            eventually(lambda pid=session.pid: is_gone(pid) and not held_files())
        print("all checks passed")
    except Exception:
        traceback.print_exc()
