"""Stops a program at random points, runs on, and goes back to the same registers and memory."""

import random
from typing import NamedTuple

import lldb
import ptrail
from lldb_session import Session

STOPS = 12
GENERAL = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip rflags fs_base gs_base"
REGISTERS = [*GENERAL.split(), *(f"ymm{number}" for number in range(16))]
# The buffer of a read() that is under way, and what a sleep has left, cannot be known.
MOST_UNKNOWN_BYTES = 64


class Stop(NamedTuple):
    tid: int
    id: int
    registers: dict
    memory: dict


def read_registers(thread):
    frame = thread.GetFrameAtIndex(0)
    values = {name: bytes(frame.FindRegister(name).GetData().uint8s) for name in REGISTERS}
    return {name: int.from_bytes(value, "little") for name, value in values.items()}


def read_writable_memory(process):
    memory, regions, region = {}, process.GetMemoryRegions(), lldb.SBMemoryRegionInfo()
    for index in range(regions.GetSize()):
        regions.GetMemoryRegionAtIndex(index, region)
        start, size = region.GetRegionBase(), region.GetRegionEnd() - region.GetRegionBase()
        if region.IsWritable():
            memory[start] = process.ReadMemory(start, size, lldb.SBError())
    return memory


def step(thread):
    """Keeps clear of system calls, in which a thread that runs alone might wait for ever."""
    pc = thread.GetFrameAtIndex(0).GetPC()
    if thread.GetProcess().ReadMemory(pc, 2, lldb.SBError()) == b"\x0f\x05":
        return False
    thread.StepInstruction(False)
    return True


def next_instruction(thread, id):
    cursor = ptrail.cursor(thread)
    cursor.SetForwards(True)
    cursor.Seek(id, lldb.eTraceCursorSeekTypeBeginning)
    while cursor.HasValue() and not cursor.IsInstruction():
        cursor.Next()
    return cursor if cursor.HasValue() else None


def stop_somewhere(session, chance):
    process = session.process
    while True:
        session.run("breakpoint enable 1")
        session.run(f"breakpoint modify --ignore-count {chance.randrange(8)} 1")
        session.run("continue")
        session.run("breakpoint disable 1")
        thread = process.GetSelectedThread()
        for _ in range(chance.randrange(30)):
            step(thread)
        next_id = ptrail.cursor(thread).GetItemCount()
        stop = Stop(
            thread.GetThreadID(), next_id, read_registers(thread), read_writable_memory(process)
        )
        # The step makes this thread the next to run, so that its next instruction is this moment,
        # unless a signal comes first.
        cursor = step(thread) and next_instruction(thread, next_id)
        if cursor and cursor.GetLoadAddress() == stop.registers["rip"]:
            return stop._replace(id=cursor.GetId())


def count_unknown(read, start, expected):
    found = read(start, len(expected))
    if found is not None:
        assert found == expected, hex(
            start + next(i for i, byte in enumerate(found) if byte != expected[i])
        )
        return 0
    if len(expected) == 1:
        return 1
    half = len(expected) // 2
    count = count_unknown(read, start, expected[:half])
    assert count <= MOST_UNKNOWN_BYTES, hex(start)
    return count + count_unknown(read, start + half, expected[half:])


def compare(stop, registers, read):
    for name, value in stop.registers.items():
        assert registers[name] == value, f"{name} is {registers[name]:#x}, not {value:#x}"
    assert sum(map(len, stop.memory.values())) > 300_000
    assert sum(count_unknown(read, *region) for region in stop.memory.items()) <= MOST_UNKNOWN_BYTES


def travel_back(session, stops):
    def read_in_debugger(start, size):
        found = session.process.ReadMemory(start, size, lldb.SBError())
        return found if found and len(found) == size else None

    for index, stop in enumerate(stops):
        cursor = ptrail.cursor(session.process.GetThreadByID(stop.tid))
        assert cursor.GoToId(stop.id)
        compare(stop, cursor.GetRegisters(), cursor.ReadMemory)
        if index % 3 == 0:
            session.process.SetSelectedThreadByID(stop.tid)
            session.run(f"thread trace goto {stop.id}")
            compare(stop, read_registers(session.process.GetThreadByID(stop.tid)), read_in_debugger)


def check(session):
    program, bundle, seed = session.arguments
    chance = random.Random(int(seed))
    session.run(f"target create '{program}'")
    session.run("breakpoint set -n milestone -n malloc -n free")
    session.run("process trace launch")
    stops = []
    for index in range(STOPS):
        stops.append(stop_somewhere(session, chance))
        if index % 4 == 1:
            session.run("expression ticks += 1000")
            session.run("expression (void *)malloc(100)")
    assert len({stop.tid for stop in stops}) > 1
    travel_back(session, stops)
    session.run(f"trace save --values '{bundle}'")
    session.run(f"trace load '{bundle}'")
    travel_back(session, stops)


@lldb.command("check")
def command(debugger, line, _context, result, _globals):
    Session.check(check, debugger, line, result)
