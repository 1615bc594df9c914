"""Types the lines of a file at LLDB's prompt, and prints the screen's text.

Only on a terminal does LLDB resume without waiting, and draw its status line from another thread.
Each line must resume the process, and the next one is typed once that has stopped."""

import fcntl
import os
import pty
import re
import struct
import sys
import termios
from pathlib import Path

pid, terminal = pty.fork()
if not pid:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # threads then overtake each other
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    os.execvpe(sys.argv[2], sys.argv[2:], os.environ | {"TERM": "xterm"})


def show_until(awaited):
    seen = b""
    while not re.search(awaited, seen, re.DOTALL):
        seen += os.read(terminal, 4096)
    print(re.sub(r"\x1b7.*?\x1b8|\x1b\[[0-9;?]*[A-Za-z]|\r", "", seen.decode(), flags=re.DOTALL))


for line in Path(sys.argv[1]).read_text().splitlines():
    os.write(terminal, line.encode() + b"\n")
    show_until(rb"stopped.*frame #0[^\n]*\n")
os.write(terminal, b"quit\ny\n")
os.waitpid(pid, 0)
