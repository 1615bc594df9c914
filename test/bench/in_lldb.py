"""Runs inside LLDB: times the commands that the bench asks for, one by one."""

import json
import os
import resource
import time
from pathlib import Path
from typing import Any

import lldb


def __lldb_init_module(debugger: Any, _: dict[str, object]) -> None:
    request = Path(os.environ["PTRAIL_BENCH_REQUEST"])
    answers = []
    for command in json.loads(request.read_text()):
        result = lldb.SBCommandReturnObject()
        start = time.perf_counter()
        debugger.GetCommandInterpreter().HandleCommand(command, result)
        answers.append(
            {
                "seconds": time.perf_counter() - start,
                "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
                "output": result.GetOutput() if result.Succeeded() else result.GetError(),
                "succeeded": result.Succeeded(),
            }
        )
    request.with_suffix(".answer").write_text(json.dumps(answers))
