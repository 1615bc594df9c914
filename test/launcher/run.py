"""`ptrail run` behaves as the command itself does."""

import os
import pty
import signal
import subprocess
import sys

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
pid, terminal = pty.fork()
if not pid:
    script = (
        "trap 'echo caught' INT; test -t 0 && echo ready; until read x; do :; done; echo got $x"
    )
    os.execv(RUN[0], [*RUN, "sh", "-c", script])
seen = b""
for awaited, keys in ((b"ready", b"\x03"), (b"caught", b"word\n"), (b"got word", b"")):
    while awaited not in seen:
        seen += os.read(terminal, 100)
    os.write(terminal, keys)
assert os.waitpid(pid, 0)[1] == 0
assert seen.count(b"caught") == 1, seen
