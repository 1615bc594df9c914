"""An editor's session with `ptrail dap`: launches, and a saved bundle."""

import itertools
import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

import psutil

ptrail, source = sys.argv[1:]


class Client:
    def __init__(self, **configuration):
        self.adapter = subprocess.Popen(
            [ptrail, "dap"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.numbers, self.messages, self.output = itertools.count(1), [], ""
        capabilities = self.ask("initialize", adapterID="ptrail", pathFormat="path")
        assert capabilities["supportsStepBack"]
        self.launch = self.send("launch", **configuration)

    def write(self, **message):
        number = next(self.numbers)
        body = json.dumps({"seq": number, **message}).encode()
        self.adapter.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.adapter.stdin.flush()
        return number

    def send(self, command, **arguments):
        number = self.write(type="request", command=command, arguments=arguments)
        return {"request_seq": number, "command": command}

    def answer(self, command, **response):
        """Answers a request of the adapter's, and gives its arguments."""
        request = self.take(type="request", command=command)
        self.write(type="response", command=command, request_seq=request["seq"], **response)
        return request["arguments"]

    def take(self, **wanted):
        while not (found := [m for m in self.messages if wanted.items() <= m.items()]):
            size = int(self.adapter.stdout.readline().split()[1])
            self.adapter.stdout.readline()
            message = json.loads(self.adapter.stdout.read(size))
            if message.get("event") == "output":
                self.output += message["body"]["output"]
            elif message.get("event") != "continued":  # one comes for each condition that fails
                self.messages.append(message)
        self.messages.remove(found[0])
        return found[0]

    def wait(self, **wanted):
        message = self.take(**wanted)
        assert message.get("success", True), message
        return message.get("body")

    def ask(self, command, **arguments):
        return self.wait(**self.send(command, **arguments))

    def configure(self, *lines):
        self.wait(event="initialized")
        breakpoints = [{"line": line} for line in lines]
        self.ask("setBreakpoints", source={"path": source}, breakpoints=breakpoints)
        self.ask("configurationDone")
        self.wait(**self.launch)

    def begin(self, *lines):
        self.configure(*lines)
        return self.stop()

    def run_to_exit(self):
        self.configure()
        self.wait(event="exited")
        self.end()

    def refusal(self):
        response = self.take(**self.launch)
        assert not response["success"]
        self.kill()
        return response["message"]

    def stop(self, reason=""):
        """Gives the innermost function, its line and its variables."""
        while reason not in (stop := self.wait(event="stopped")).get("description", ""):
            pass
        self.thread = stop["threadId"]
        self.frame = self.ask("stackTrace", threadId=self.thread)["stackFrames"][0]
        scope = self.ask("scopes", frameId=self.frame["id"])["scopes"][0]
        variables = self.ask("variables", variablesReference=scope["variablesReference"])
        values = {v["name"]: v["value"] for v in variables["variables"]}
        return self.frame["name"], self.frame["line"], values.get("count") or values.get("total")

    def move(self, command, **arguments):
        self.ask(command, threadId=self.thread, **arguments)
        return self.stop()

    def pause(self):
        """LLDB refuses while it looks at a breakpoint, but it must always answer."""
        while not any(message.get("event") == "stopped" for message in self.messages):
            self.take(**self.send("pause", threadId=self.thread))
            time.sleep(0.02)
        return self.stop()

    def end(self):
        self.ask("disconnect", terminateDebuggee=True)
        self.adapter.stdin.close()
        self.adapter.wait()

    def kill(self):
        """That must end lldb-dap too, even one that does not notice the end of its input."""
        [child] = psutil.Process(self.adapter.pid).children()
        end = os.pidfd_open(child.pid)
        child.suspend()
        self.adapter.kill()
        self.adapter.wait()
        assert select.select([end], [], [], 60)[0]


def check(found, *expected):
    assert found[: len(expected)] == expected, found


orders = {"program": os.path.abspath("orders"), "args": ["crash"], "env": ["GREETING=hello there"]}
client = Client(**orders)
check(client.begin(9), "price", 9, "1")
check(client.move("continue"), "price", 9, "2")
check(client.move("continue"), "ship", 14, "11")
assert "hello there 11" in client.output, client.output
client.ask("evaluate", expression="`trace save --values saved", context="repl")
check(client.move("reverseContinue"), "price", 9, "2")
client.ask("setBreakpoints", source={"path": source}, breakpoints=[])
check(client.move("stepOut"), "main", 25, "4")
check(client.move("next"), "main", 26, "11")
check(client.move("stepBack"), "main", 25, "4")
address = client.frame["instructionPointerReference"]
client.move("stepBack", granularity="instruction")
assert client.frame["instructionPointerReference"] < address
client.ask("restart", arguments=orders)
check(client.stop("SIGSEGV"), "ship", 14, "11")  # LLDB 19 also reports the stop at the entry
client.move("stepBack")
check(client.move("stepBack"), "main", 30, "11")
client.end()

client = Client(trace="saved")
check(client.begin(10), "ship", 14, "11")
check(client.move("reverseContinue"), "price", 10, "2")
check(client.move("stepBack"), "price", 9, "2")
client.end()

client = Client(**{**orders, "args": ["hang"]})
check(client.begin(28), "main", 28)
client.ask("setBreakpoints", source={"path": source}, breakpoints=[])
client.ask("continue", threadId=client.thread)
time.sleep(1)
check(client.pause(), "spin")
address = client.frame["instructionPointerReference"]
client.ask("evaluate", expression=f"`breakpoint set -a {address} -c 'waits == 0'", context="repl")
for _ in range(10):
    client.ask("reverseContinue", threadId=client.thread)
    time.sleep(0.05)
    check(client.pause(), "spin")
client.end()

echo = {"program": "/bin/sh", "args": ["-c", 'read line; echo "$line in $PWD"; echo done >&2']}
folder = Path("a 'folder'").absolute()
folder.mkdir()
Path("typed").write_text("from a file\n")
Client(**echo, cwd=str(folder), stdio=[os.path.abspath(n) for n in ("typed", "said")]).run_to_exit()
check((Path("said").read_text(),), f"from a file in {folder}\ndone\n")

client = Client(**echo, cwd="/", console="integratedTerminal")
keyboard, terminal = os.openpty()
holder = subprocess.Popen(client.answer("runInTerminal", success=True)["args"], stdin=terminal)
os.write(keyboard, b"by hand\n")
client.run_to_exit()
holder.wait()
shown = b""
while b"done" not in shown:
    shown += os.read(keyboard, 100)
assert b"by hand in /\r\n" in shown, shown

client = Client(**echo, runInTerminal=True)
client.answer("runInTerminal", success=False, message="there is none")
assert "no terminal: there is none" in client.refusal()
assert "'traceOptions' must be a list" in Client(**echo, traceOptions="--tsc").refusal()
assert "three standard streams" in Client(**echo, stdio=[None] * 4).refusal()
