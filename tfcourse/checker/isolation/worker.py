"""The process that runs one student's code. It is never given a fresh case's expected value.

It reads pickled commands from standard input, and answers each with one line of JSON. Where it
can, it forks for each kernel and each attempt, so that whatever code breaks dies with it.
"""

import builtins
import gc
import json
import linecache
import marshal
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from tfcourse.checker.isolation.shell import Shell
from tfcourse.checker.kernel import LocalKernel, new_namespace
from tfcourse.checker.key import encode_array
from tfcourse.checker.result import Result

if sys.platform != "win32":
    import resource

# On macOS, a forked process may crash in the system's libraries, which NumPy uses.
FORKS = sys.platform == "linux"
MAX_REPLY_BYTES = 4_000_000
MAX_FILE_BYTES = 16_000_000
MAX_PROCESSES = 256
FINISHED = 99


class Server:
    """One kernel, driven from the other end of two pipes."""

    def __init__(self, job: dict[str, Any], commands: Any, replies: Any) -> None:
        self.job, self.commands, self.replies = job, commands, replies
        self.send(_encode({"ready": True}))
        names, sources, file = pickle.load(commands)
        linecache.cache.update(sources)
        module = sys.modules["__main__"] = ModuleType("__main__")
        vars(module).update(new_namespace(), __file__=str(Path(file).resolve()))
        shell = Shell(module)
        vars(builtins).update(display=module.display, get_ipython=lambda: shell)
        self.kernel = LocalKernel(vars(module), names)

    def send(self, line: bytes) -> None:
        """Reply to a command."""
        self.replies.write(line + b"\n")
        self.replies.flush()

    def serve(self) -> Any:
        """Obey commands, until one brings a value for the caller."""
        while True:
            match pickle.load(self.commands):
                case "run", code:
                    error = self.kernel.run(marshal.loads(code), self._on_check)
                    self.send(_encode({"error": error}))
                case "attempt", *arguments:
                    self.send(self._attempt(arguments))
                case "return", value:
                    return value

    def _on_check(self, name: str) -> Result:
        self.send(_encode({"check": str(name)}))
        result: Result | None = self.serve()
        return Result(name, "passed", "Not checked here.") if result is None else result

    def _attempt(self, arguments: list[Any]) -> bytes:
        def attempt() -> bytes:
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(1)  # a fork has none of its parent's threads
            return _encode({"attempt": self.kernel.attempt(*arguments)})

        return self._in_child(attempt) if self.job["forks"] else attempt()

    def _in_child(self, work: Callable[[], bytes]) -> bytes:
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                for descriptor in (reading, self.commands.fileno(), self.replies.fileno()):
                    os.close(descriptor)
                with os.fdopen(writing, "wb") as pipe:
                    pipe.write(work() + b"\n")
            finally:
                os._exit(0)
        os.close(writing)
        reply, deadline = b"", time.monotonic() + self.job["seconds"]
        try:
            while b"\n" not in reply:
                if not select.select([reading], [], [], max(0, deadline - time.monotonic()))[0]:
                    return _encode({"stopped": "time"})
                reply += (more := os.read(reading, 1 << 20))
                if not more or len(reply) > MAX_REPLY_BYTES:
                    return _encode({"stopped": "output" if more else "crash"})
            return reply.partition(b"\n")[0]
        finally:
            os.close(reading)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _encode(reply: dict[str, Any]) -> bytes:
    return json.dumps(reply, default=_plain).encode()


def _plain(value: Any) -> Any:
    return vars(value) if is_dataclass(value) else encode_array(value, short=False)


def _limit(job: dict[str, Any]) -> None:
    if sys.platform == "win32":
        return
    limits = {resource.RLIMIT_DATA: job["megabytes"] << 20, resource.RLIMIT_FSIZE: MAX_FILE_BYTES}
    if job["processes"]:
        limits[resource.RLIMIT_NPROC] = job["processes"] + MAX_PROCESSES
    for kind, limit in {**limits, resource.RLIMIT_CORE: 0}.items():
        with suppress(ValueError, OSError):  # macOS refuses some
            resource.setrlimit(kind, (limit, limit))


def main() -> None:
    """Prepare the student's folder, and serve one kernel after another."""
    commands, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    devnull = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(devnull, stream)
    job = pickle.load(commands)  # from the grader, which is trusted
    for name, data in job["files"].items():
        with suppress(OSError):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(data)
    for module in job["preload"]:
        with suppress(Exception):  # the student's own import will say why
            import_module(module)
    sys.path.append("")  # the student's other files
    del job["files"], sys.argv[1:]
    gc.freeze()  # or each fork's first collection would copy every page
    gc.enable()  # it was off to speed the imports up
    while job["forks"] and (child := os.fork()):
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != FINISHED:
            os._exit(1)
    try:
        _limit(job)
        Server(job, commands, replies).serve()
    except BaseException:
        os._exit(1)  # an orderly exit would wait for the student's threads
    os._exit(FINISHED)
