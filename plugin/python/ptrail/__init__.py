"""Walks the Intel PT trace of an LLDB thread, with the methods of lldb.SBTraceCursor.

cursor = ptrail.cursor(thread)
while cursor.HasValue():
    if cursor.IsInstruction():
        print(hex(cursor.GetLoadAddress()))
    cursor.Next()
"""

from __future__ import annotations

import ctypes
import operator
import os
import weakref
from ctypes import (
    POINTER,
    byref,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any, NamedTuple

__all__ = ["Cursor", "Error", "Time", "cursor"]

# These have the values of lldb.eTraceItemKind... and lldb.eTraceCursorSeekType...
_ERROR, _EVENT, _INSTRUCTION = range(3)
_FROM_START, _FROM_CURRENT, _FROM_END = range(3)
_KIND_NAMES = ("an error", "an event", "an instruction")


class Error(RuntimeError):
    """The trace cannot be read, or the cursor is not on an item of the kind that was asked for."""


class Time(NamedTuple):
    """Nanoseconds since the trace began: an estimate, and the clock readings on either side."""

    ns: float
    earliest_ns: float
    latest_ns: float


class _Cursor(ctypes.Structure):
    _fields_ = (
        ("id", c_int64),
        ("stride", c_int64),
        ("ready_id", c_int64),
        ("ready_count", c_uint64),
        ("ready_addresses", POINTER(c_uint64)),
    )


class _Item(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("event", c_int),
        ("value", c_uint64),
        ("error", c_char_p),
        ("payload", c_uint64),
        ("payload_size", c_uint8),
    )


_SCALARS = (
    *("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"),
    *(f"r{number}" for number in range(8, 16)),
    *("rip", "rflags", "fs_base", "gs_base"),
)


class _Registers(ctypes.Structure):
    _fields_ = (
        ("known", c_uint32),
        ("scalars", c_uint64 * len(_SCALARS)),
        ("vectors", c_uint8 * 32 * 16),
    )


_PLUGIN = str(Path(__file__).resolve().parents[2] / "libptrail.so")
# A trace serves one thread at a time, so its functions keep Python's lock. The one that waits for
# a running command must not, as that command may need Python.
_locking = ctypes.PyDLL(_PLUGIN, mode=os.RTLD_LAZY)
_unlocking = ctypes.CDLL(_PLUGIN, mode=os.RTLD_LAZY)


def _declare(name: str, result: Any, *arguments: Any, library: ctypes.CDLL = _locking) -> Any:
    function = getattr(library, f"ptrail_{name}")
    function.restype, function.argtypes = result, arguments
    return function


_lldb_thread = _declare(
    "lldb_thread", c_void_p, c_uint64, c_uint32, c_uint32, c_void_p, c_void_p, library=_unlocking
)
_error_message = _declare("error_message", c_char_p, c_void_p)
_error_destroy = _declare("error_destroy", None, c_void_p)
_trace_release = _declare("trace_release", None, c_void_p)
_event_name = _declare("event_name", c_char_p, c_int)
_create = _declare("cursor_create", c_void_p, c_void_p, c_void_p)
_destroy = _declare("cursor_destroy", None, c_void_p)
_item_count = _declare("cursor_item_count", c_uint64, c_void_p)
_set_forwards = _declare("cursor_set_forwards", None, c_void_p, c_bool)
_seek = _declare("cursor_seek", c_bool, c_void_p, c_int64, c_int)
_read = _declare("cursor_read", c_void_p, c_void_p, c_void_p)
_time = _declare("cursor_time", c_void_p, c_void_p, c_void_p, c_void_p)
_cpu = _declare("cursor_cpu", c_void_p, c_void_p, c_void_p)
_values_create = _declare("values_create", c_void_p, c_void_p, c_void_p)
_values_destroy = _declare("values_destroy", None, c_void_p)
_registers_at = _declare("values_registers_at", c_void_p, c_void_p, c_void_p, c_uint64, c_void_p)
_memory_at = _declare(
    "values_memory_at",
    c_void_p,
    c_void_p,
    c_void_p,
    c_uint64,
    c_uint64,
    c_size_t,
    c_void_p,
    c_void_p,
)


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _check(error: int | None) -> None:
    if error:
        message = _text(_error_message(error))
        _error_destroy(error)
        raise Error(message)


def cursor(thread: Any) -> Cursor:
    """A cursor on the newest item of an lldb.SBThread's trace, facing backwards."""
    return Cursor(thread)


class Cursor:
    """A place among a thread's items. It keeps its trace, even after the target is deleted."""

    # The position lives here and addresses are fetched by the batch, because a call into C costs
    # as much as a dozen of these methods.
    __slots__ = (
        "__weakref__",
        "_count",
        "_first",
        "_handle",
        "_id",
        "_ready",
        "_size",
        "_stride",
        "_thread",
        "_trace",
        "_values",
    )

    def __init__(self, thread: Any) -> None:
        if not thread.IsValid():
            raise Error("invalid thread")
        target = thread.GetProcess().GetTarget()
        debugger = target.GetDebugger()
        name = debugger.GetID(), debugger.GetIndexOfTarget(target), thread.GetIndexID()
        trace, traced, handle = c_void_p(), c_void_p(), c_void_p()
        _check(_lldb_thread(*name, byref(trace), byref(traced)))
        error = _create(traced, byref(handle))
        _trace_release(trace)
        _check(error)
        weakref.finalize(self, _destroy, handle)
        self._handle, self._trace, self._thread = handle, trace, traced
        self._values = c_void_p()  # made when it is first needed
        self._count: int = _item_count(handle)
        self._id = self._count - 1
        self._stride = -1
        self._ready: list[int] = []  # the addresses of `_size` instructions from `_first` on
        self._first = self._size = 0

    def __reduce__(self) -> str:
        raise TypeError("a cursor cannot be copied; make another with ptrail.cursor()")

    def _place(self) -> c_void_p:
        if not 0 <= self._id < self._count:
            raise Error("the cursor is outside the trace")
        _seek(self._handle, self._id, _FROM_START)
        return self._handle

    def _values_place(self) -> tuple[c_void_p, c_void_p, int]:
        self._place()
        if not self._values:
            _check(_values_create(self._trace, byref(self._values)))
            weakref.finalize(self, _values_destroy, self._values)
        return self._values, self._thread, self._id

    def _item(self) -> _Item:
        item = _Item()
        _check(_read(self._place(), byref(item)))
        if item.kind == _INSTRUCTION:
            state = ctypes.cast(self._handle, POINTER(_Cursor)).contents
            self._first, self._size = state.ready_id, state.ready_count
            self._ready = state.ready_addresses[: self._size]
        return item

    def _item_of_kind(self, kind: int) -> _Item:
        item = self._item()
        if item.kind != kind:
            raise Error(f"item {self._id} is {_KIND_NAMES[item.kind]}, not {_KIND_NAMES[kind]}")
        return item

    def IsValid(self) -> bool:
        return True

    def SetForwards(self, forwards: bool) -> None:
        self._stride = 1 if forwards else -1
        _set_forwards(self._handle, forwards)

    def IsForwards(self) -> bool:
        return self._stride > 0

    def Next(self) -> None:
        """Moves one item the way the cursor faces. It may leave the trace."""
        self._id += self._stride

    def HasValue(self) -> bool:
        return 0 <= self._id < self._count

    def HasId(self, id: int) -> bool:
        return 0 <= id < self._count

    def GetId(self) -> int:
        return self._id

    def GoToId(self, id: int) -> bool:
        """Gives False, and stays, if there is no such item."""
        return self.HasId(id) and self.Seek(id, _FROM_START)

    def Seek(self, offset: int, origin: int) -> bool:
        """Moves from an lldb.eTraceCursorSeekType..., and tells whether that is on an item."""
        if origin not in (_FROM_START, _FROM_CURRENT, _FROM_END):
            raise ValueError(f"{origin} is not a seek type")
        self._id = (0, self._id, self._count - 1)[origin] + operator.index(offset)
        return self.HasValue()

    def GetItemKind(self) -> int:
        """An lldb.eTraceItemKind..."""
        if 0 <= self._id - self._first < self._size:
            return _INSTRUCTION
        return int(self._item().kind)

    def IsInstruction(self) -> bool:
        return 0 <= self._id - self._first < self._size or self._item().kind == _INSTRUCTION

    def IsEvent(self) -> bool:
        return not 0 <= self._id - self._first < self._size and self._item().kind == _EVENT

    def IsError(self) -> bool:
        return not 0 <= self._id - self._first < self._size and self._item().kind == _ERROR

    def GetLoadAddress(self) -> int:
        index = self._id - self._first
        if 0 <= index < self._size:
            return self._ready[index]
        return int(self._item_of_kind(_INSTRUCTION).value)

    def GetError(self) -> str:
        return _text(self._item_of_kind(_ERROR).error)

    def GetEventType(self) -> int:
        """An lldb.eTraceEvent..."""
        return int(self._item_of_kind(_EVENT).event)

    def GetEventTypeAsString(self) -> str:
        return _text(_event_name(self.GetEventType()))

    def GetCPU(self) -> int:
        """The CPU that the item ran on, or lldb.LLDB_INVALID_CPU_ID."""
        cpu = c_uint32()
        _check(_cpu(self._place(), byref(cpu)))
        return cpu.value

    # SBTraceCursor has none of the rest.

    def GetItemCount(self) -> int:
        return self._count

    def GetEventValue(self) -> int:
        """The CPU, the TSC, the PSB's offset, or the address at which tracing was disabled."""
        return int(self._item_of_kind(_EVENT).value)

    def GetPayload(self) -> int | None:
        """What a PTWRITE instruction wrote; None for other instructions."""
        item = self._item_of_kind(_INSTRUCTION)
        return int(item.payload) if item.payload_size else None

    def GetTime(self) -> Time | None:
        """None if no clock reading comes at or before the item."""
        known, time = c_bool(), (c_double * len(Time._fields))()
        _check(_time(self._place(), byref(known), time))
        return Time(*time) if known else None

    def GetRegisters(self) -> dict[str, int]:
        """Those that are known, by name, as they were before the item ran."""
        registers = _Registers()
        _check(_registers_at(*self._values_place(), byref(registers)))
        known = {
            name: registers.scalars[index]
            for index, name in enumerate(_SCALARS)
            if registers.known >> index & 1
        }
        if registers.known >> len(_SCALARS) & 1:
            for index, vector in enumerate(registers.vectors):
                known[f"ymm{index}"] = int.from_bytes(vector, "little")
        return known

    def ReadMemory(self, address: int, size: int) -> bytes | None:
        """Memory as it was before the item ran; None unless all of it is known."""
        if not 0 <= address <= address + size < 1 << 64:
            raise ValueError(f"there are not {size} bytes at {address:#x}")
        data, count = ctypes.create_string_buffer(size), c_size_t()
        _check(_memory_at(*self._values_place(), address, size, data, byref(count)))
        return data.raw if count.value == size else None
