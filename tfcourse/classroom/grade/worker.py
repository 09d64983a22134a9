"""The process that runs one student's code. It is never given a solution or an expected value.

It reads a job from standard input, and for each exercise writes one line of JSON. Where it can,
it forks for each, so that whatever an answer breaks dies with it.
"""

import gc
import json
import linecache
import marshal
import os
import select
import signal
import sys
import time
from contextlib import suppress
from dataclasses import is_dataclass
from importlib import import_module
from typing import Any

from tfcourse.checker.key import Key, encode_array
from tfcourse.checker.running import failure, run_answer

if sys.platform != "win32":
    import resource

MAX_REPLY_BYTES = 4_000_000
MAX_FILE_BYTES = 16_000_000


def attempt(task: dict[str, Any]) -> bytes:
    """Load one answer, and run it on its keys."""
    keys = [Key.from_json(text) for text in task["keys"]]
    namespace: dict[str, Any] = {"__name__": "answers"}
    try:
        for code in task["code"]:
            exec(code, namespace)
        reply: Any = {"attempts": [run_answer(namespace[key.name], key) for key in keys]}
    except BaseException as error:
        outcome = failure(error, "")
        reply = {"broke": f"{outcome.traceback}\n\n{outcome.advice}".strip()}
    return json.dumps(reply, default=_plain).encode()


def _plain(value: Any) -> Any:
    return vars(value) if is_dataclass(value) else encode_array(value, short=False)


def _limit(megabytes: int) -> None:
    limits = {resource.RLIMIT_DATA: megabytes << 20, resource.RLIMIT_FSIZE: MAX_FILE_BYTES}
    for kind, limit in {**limits, resource.RLIMIT_CORE: 0, resource.RLIMIT_NPROC: 1}.items():
        with suppress(ValueError, OSError):  # macOS refuses some
            resource.setrlimit(kind, (limit, limit))


def _stopped(why: str) -> bytes:
    return json.dumps({"stopped": why}).encode()


def attempt_in_child(task: dict[str, Any], seconds: float, megabytes: int, channel: int) -> bytes:
    """`attempt`, within limits."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.close(channel)
            os.close(reading)
            _limit(megabytes)
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(attempt(task) + b"\n")
        finally:
            os._exit(0)
    os.close(writing)
    reply, deadline = b"", time.monotonic() + seconds
    try:
        while b"\n" not in reply:
            if not select.select([reading], [], [], max(0, deadline - time.monotonic()))[0]:
                return _stopped("time")
            reply += (more := os.read(reading, 1 << 20))
            if not more or len(reply) > MAX_REPLY_BYTES:
                return _stopped("output" if more else "crash")
        return reply.partition(b"\n")[0]
    finally:
        os.close(reading)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def main() -> None:
    """Do the job on standard input."""
    job = marshal.loads(sys.stdin.buffer.read())  # from the grader, which is trusted
    channel, devnull = os.dup(1), os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(devnull, stream)
    linecache.cache.update(job["sources"])
    sys.path.append(".")  # the student's other files
    for module in job["preload"]:
        import_module(module)
    gc.freeze()  # or each fork's first collection would copy every page
    with os.fdopen(channel, "wb") as replies:
        replies.write(b"ready\n")
        for task in job["tasks"]:
            replies.flush()
            if not hasattr(os, "fork"):
                replies.write(attempt(task) + b"\n")
                break  # the grader starts a clean process for the rest
            replies.write(attempt_in_child(task, job["seconds"], job["megabytes"], channel) + b"\n")
    os._exit(0)  # tidying up would take longer than the job did


if __name__ == "__main__":
    main()
