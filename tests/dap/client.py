"""An editor's side of the protocol. It holds every message that it gets to the protocol's schema."""

import json
import subprocess
import sys
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue

from jsonschema import Draft4Validator


@cache
def validator(name):
    (file,) = Path(find_spec("debugpy").origin).parent.rglob("debugProtocol.json")
    definitions = json.loads(file.read_text(encoding="utf-8"))["definitions"]
    return Draft4Validator({"$ref": f"#/definitions/{name}", "definitions": definitions})


def check(message):
    name = message.get("event") or (message["command"] if message["success"] else "error")
    validator(name[0].upper() + name[1:] + message["type"].title()).validate(message)


class Refused(Exception):
    pass


class Editor:
    def __init__(self):
        command = [sys.executable, "-m", "ascend_emu", "dap"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.messages, self.events, self.output, self.count = SimpleQueue(), [], "", 0
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        while header := self.process.stdout.readline():
            assert self.process.stdout.readline() == b"\r\n"
            self.messages.put(json.loads(self.process.stdout.read(int(header.removeprefix(b"Content-Length:")))))
        self.messages.put(None)

    def receive(self):
        message = self.messages.get(timeout=240)
        assert message, f"the adapter has ended:\n{self.output}"
        check(message)
        if message.get("event") == "output":
            self.output += message["body"]["output"]
        elif message["type"] == "event":
            self.events.append(message)
        return message

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, command, **arguments):
        self.count += 1
        content = json.dumps({"seq": self.count, "type": "request", "command": command, "arguments": arguments})
        self.write(f"Content-Length: {len(content)}\r\n\r\n{content}".encode())

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        while (message := self.receive()).get("request_seq") != self.count:
            pass
        if not message["success"]:
            raise Refused(message["message"])
        return message["body"]

    def wait(self, *names):
        """The next event of one of these names. Earlier ones are dropped."""
        while True:
            while not self.events:
                self.receive()
            if (event := self.events.pop(0))["event"] in names:
                return {"event": event["event"], **event["body"]}

    def launch(self, program, *args, **more):
        self.ask("initialize", adapterID="ascend-emu")
        self.ask("launch", program=str(program), args=args, **more)

    def go(self, command, **arguments):
        """Returns the stop or the exit that follows."""
        self.ask(command, **({"threadId": 1} if command != "configurationDone" else {}) | arguments)
        return self.wait("stopped", "exited")

    def frames(self, thread=1):
        return self.ask("stackTrace", threadId=thread)["stackFrames"]

    def line(self, thread=1):
        return self.frames(thread)[0]["line"]

    def value(self, expression, **arguments):
        return self.ask("evaluate", expression=expression, **arguments)["result"]

    def children(self, parent, **paging):
        found = self.ask("variables", variablesReference=parent["variablesReference"], **paging)["variables"]
        return {each["name"]: each for each in found}

    def scopes(self, thread=1):
        return {each["name"]: each for each in self.ask("scopes", frameId=self.frames(thread)[0]["id"])["scopes"]}

    def close(self):
        with self.process:
            self.process.stdin.close()
            try:
                assert self.process.wait(60) == 0
            finally:
                self.process.kill()
