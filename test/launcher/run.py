"""`ptrail run` behaves as the command itself does."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from terminal import Terminal

RUN = [sys.argv[1], "run", "--"]


def same(command, **options):
    """Gives what both wrote."""
    native, traced = (
        subprocess.run(start + command, capture_output=True, check=False, **options)
        for start in ([], RUN)
    )
    assert traced.returncode == native.returncode, traced
    assert (traced.stdout, traced.stderr) == (native.stdout, native.stderr), (native, traced)
    return traced.stdout


def ignore_hangups():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.close(0)


odd = ["", "a b", "`id`", "$HOME", "line\nbreak", "'\"\\", "-o", "--"]
environment = {"PATH": os.environ["PATH"], "B": "x\ny", "A": "1", "PYTHONHOME": "/nowhere"}
script = 'printf "[%s]" "$0" "$@"; env; read line; echo "$line" >&2; yes | head -n 1'
assert b"[line\nbreak]" in same(["sh", "-c", script, *odd], env=environment, input=b"in\n")

reader, writer = os.pipe()
script = "for n in $(seq 0 40); do test -e /proc/$$/fd/$n && echo $n; done; kill -HUP $$"
listing = same(["sh", "-c", script], pass_fds=[writer], preexec_fn=ignore_hangups)
assert listing.split() == [b"1", b"2", str(writer).encode()], listing
assert not os.listdir(), "a pass leaves nothing"

for command, status in (("no-such-command", 127), ("/", 126)):
    assert subprocess.run([*RUN, command], capture_output=True, check=False).returncode == status

# A signal to ptrail reaches the command, and ptrail dies as that does.
waiter = ["sh", "-c", "echo ready; read line"]
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
with subprocess.Popen(RUN + waiter, **pipes) as process:
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    assert b"sh died of SIGTERM" in process.stderr.read()
    assert process.wait() == -signal.SIGTERM

# The command has the terminal, and gets Ctrl-C once.
script = "trap 'echo caught' INT; test -t 0 && echo ready; read x || read x; test $x = word"
terminal = Terminal([*RUN, "sh", "-c", script])
terminal.type("", "ready")
assert terminal.type("\x03", "caught").count("caught") == 1
os.write(terminal.descriptor, b"word\n")
assert terminal.wait() == 0

terminal = Terminal([*RUN, "sh", "-c", "echo ready; while :; do :; done"])
terminal.type("", "ready")
os.close(terminal.descriptor)
assert os.WTERMSIG(terminal.wait()) == signal.SIGHUP

# Ctrl-Z stops a command that waits and one that computes, and both go on after it.
for work in "read x", "while [ ! -e go ]; do :; done; read x":
    Path("go").unlink(missing_ok=True)
    command = [*RUN, "sh", "-c", f"echo $$; {work}; echo got $x"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
    ) as job:
        status = Path(f"/proc/{int(job.stdout.readline())}/stat")
        os.killpg(job.pid, signal.SIGTSTP)
        while ") T " not in status.read_text():
            time.sleep(0.01)
        Path("go").touch()
        os.killpg(job.pid, signal.SIGCONT)
        assert job.communicate(b"on\n")[0] == b"got on\n"

# Under `ptrail debug` too, the program has the terminal, and each run is traced.
terminal = Terminal([RUN[0], "debug", "rev"])
terminal.type("", "launched")
terminal.type("continue\n", "resuming")
terminal.type("word\n", "drow")
terminal.type("\x03", "SIGSTOP")
terminal.type("run\n", "Y/n")
terminal.type("y\n", "Tracing the process")
terminal.kill()
