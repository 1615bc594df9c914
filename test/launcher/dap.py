"""An editor's session with `ptrail dap`: a launch, and then a saved bundle."""

import itertools
import json
import os
import subprocess
import sys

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
        self.wait(event="initialized")

    def send(self, command, **arguments):
        number = next(self.numbers)
        request = {"seq": number, "type": "request", "command": command, "arguments": arguments}
        body = json.dumps(request).encode()
        self.adapter.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.adapter.stdin.flush()
        return {"request_seq": number, "command": command}

    def wait(self, **wanted):
        while not (found := [m for m in self.messages if wanted.items() <= m.items()]):
            size = int(self.adapter.stdout.readline().split()[1])
            self.adapter.stdout.readline()
            self.messages.append(json.loads(self.adapter.stdout.read(size)))
            if self.messages[-1].get("event") == "output":
                self.output += self.messages[-1]["body"]["output"]
        self.messages.remove(found[0])
        assert found[0].get("success", True), found[0]
        return found[0].get("body")

    def ask(self, command, **arguments):
        return self.wait(**self.send(command, **arguments))

    def begin(self, *lines):
        breakpoints = [{"line": line} for line in lines]
        self.ask("setBreakpoints", source={"path": source}, breakpoints=breakpoints)
        self.ask("configurationDone")
        self.wait(**self.launch)
        return self.stop()

    def stop(self):
        """Gives the innermost function, its line and its variables."""
        self.thread = self.wait(event="stopped")["threadId"]
        self.frame = self.ask("stackTrace", threadId=self.thread)["stackFrames"][0]
        scope = self.ask("scopes", frameId=self.frame["id"])["scopes"][0]
        variables = self.ask("variables", variablesReference=scope["variablesReference"])
        values = {v["name"]: v["value"] for v in variables["variables"]}
        return self.frame["name"], self.frame["line"], values.get("count") or values.get("total")

    def move(self, command, **arguments):
        self.ask(command, threadId=self.thread, **arguments)
        return self.stop()

    def end(self):
        self.ask("disconnect", terminateDebuggee=True)
        self.adapter.stdin.close()
        self.adapter.wait()


def check(found, *expected):
    assert found[: len(expected)] == expected, found


client = Client(program=os.path.abspath("orders"), args=["crash"], env=["GREETING=hello there"])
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
client.end()

client = Client(trace="saved")
check(client.begin(10), "ship", 14, "11")
check(client.move("reverseContinue"), "price", 10, "2")
check(client.move("stepBack"), "price", 9, "2")
client.end()
