"""A program at a terminal. Only there does LLDB resume without waiting, draw its status line from
another thread, and hand the keyboard to a process.

As a script, `terminal.py FILE LLDB...` types the file's lines, each of which must resume the
process, and prints the screen's text."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import sys
import termios
from pathlib import Path


class Terminal:
    def __init__(self, command):
        self.pid, self.descriptor = pty.fork()
        if not self.pid:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
            os.execvpe(command[0], command, os.environ | {"TERM": "xterm"})

    def type(self, keys, awaited, quiet_seconds=0.3):
        """Gives the text up to `awaited`, a pattern, and on until the screen is quiet."""
        os.write(self.descriptor, keys.encode())
        seen, text = b"", ""
        while True:
            is_there = re.search(awaited, text, re.DOTALL)
            if not select.select([self.descriptor], [], [], quiet_seconds if is_there else 60)[0]:
                assert is_there, f"no {awaited} in {text}"
                return text
            seen += os.read(self.descriptor, 4096)
            controls = r"\x1b7.*?\x1b8|\x1b\[[0-9;?]*[A-Za-z]|\r"
            text = re.sub(controls, "", seen.decode(errors="replace"), flags=re.DOTALL)

    def wait(self):
        return os.waitpid(self.pid, 0)[1]

    def kill(self):
        os.killpg(self.pid, signal.SIGKILL)
        self.wait()


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # threads then overtake each other
    terminal = Terminal(sys.argv[2:])
    terminal.type("version\n", "lldb version")
    for line in Path(sys.argv[1]).read_text().splitlines():
        print(terminal.type(line + "\n", r"stopped.*frame #0[^\n]*\n", 0.01))
    terminal.kill()
