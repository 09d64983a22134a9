"""Start workers, and believe nothing about what they send back except that it is data."""

import json
import marshal
import os
import re
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfcourse.checker.file_check import TOO_SLOW, UNLOADABLE
from tfcourse.checker.key import Attempt, Key, Outcome, Step, decode_array
from tfcourse.checker.recording import MAX_LINES
from tfcourse.classroom.grade.sandbox import Sandbox
from tfcourse.classroom.grade.worker import MAX_REPLY_BYTES
from tfcourse.utils.errors import UserError

STARTUP_SECONDS, GRACE_SECONDS = 120, 3
MAX_TEXT_CHARACTERS = 2000


@dataclass(frozen=True)
class Limits:
    """What one answer may use."""

    seconds: float = 10
    megabytes: int = 1024


def run_tasks(
    job: dict[str, Any], modules: dict[str, bytes], limits: Limits, confinement: Sandbox
) -> list[bytes]:
    """A reply for each of a job's tasks. `modules` are files that the student's code may import."""
    replies: list[bytes] = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, data in modules.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        while rest := job["tasks"][len(replies) :]:
            message = marshal.dumps({**job, "tasks": rest, **vars(limits)})
            with confinement.start(
                ["-m", "tfcourse.classroom.grade.worker"], Path(folder)
            ) as process:
                try:
                    replies += _collect_replies(process, message, len(rest), limits.seconds)
                finally:
                    _kill(process)
    return replies


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()


def _collect_replies(
    process: "subprocess.Popen[bytes]", message: bytes, count: int, seconds: float
) -> list[bytes]:
    """At least one reply, so that every worker makes progress however it ends."""
    assert process.stdin and process.stdout
    replies, timed_out = process.stdout, threading.Event()

    def read_line(timeout: float) -> bytes:
        def give_up() -> None:
            timed_out.set()
            _kill(process)

        timer = threading.Timer(timeout, give_up)
        timer.start()
        try:
            return replies.readline(MAX_REPLY_BYTES + 2)
        finally:
            timer.cancel()

    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(message)
    if read_line(STARTUP_SECONDS) != b"ready\n":
        raise UserError("The process that runs students' code did not start. Is memory short?")
    found: list[bytes] = []
    for _ in range(count if hasattr(os, "fork") else 1):
        if not (reply := read_line(seconds + GRACE_SECONDS)).endswith(b"\n"):
            why = "time" if timed_out.is_set() else "output" if reply else "crash"
            return [*found, json.dumps({"stopped": why}).encode()]
        found.append(reply)
    return found


def parse_reply(reply: bytes, keys: list[Key], limits: Limits) -> list[Attempt] | tuple[str, str]:
    """An attempt for each key, or else a summary and evidence of why there are none."""
    stops = {
        "time": TOO_SLOW.format(limits.seconds),
        "output": "It returned far more numbers than the exercise asks for.",
        "crash": "Python crashed or was made to exit while this answer ran.",
    }
    try:
        data = json.loads(reply, object_hook=_plain_array)
        if "stopped" in data:
            return stops[data["stopped"]], ""
        if "broke" in data:
            return UNLOADABLE, _text(data["broke"])
        return [_attempt(fields, key) for fields, key in zip(data["attempts"], keys, strict=True)]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return "It interfered with the checker, so its results could not be read.", ""


def _plain_array(fields: dict[str, Any]) -> Any:
    if "dtype" in fields and np.dtype(str(fields["dtype"])).kind not in "biuf":
        raise ValueError("not numbers")
    return decode_array(fields)


def _text(value: Any) -> str:
    return str(value)[:MAX_TEXT_CHARACTERS].encode(errors="replace").decode()


def _attempt(fields: dict[str, Any], key: Key) -> Attempt:
    outcomes, probed = (
        [_outcome(each) for each in fields[part]] for part in ("outcomes", "probed")
    )
    if (len(outcomes), len(probed)) != (len(key.cases), len(key.probes)):
        raise ValueError("not one outcome for each case")
    uses = tuple(map(_text, fields["uses"]))
    shortcut, remarks = _text(fields["shortcut"]), tuple(map(_text, fields["remarks"][:9]))
    return Attempt(outcomes, probed, shortcut, uses, bool(fields["edited"]), remarks)


def _outcome(fields: dict[str, Any]) -> Outcome:
    if not isinstance(fields["value"], np.ndarray | None):
        raise ValueError("not an array")
    return Outcome(
        fields["value"],
        changed=tuple(map(_text, fields["changed"])),
        unfinished=bool(fields["unfinished"]),
        steps=tuple(map(_step, fields["steps"][:MAX_LINES])),
        **{
            name: _text(fields[name]) for name in ("error", "complaint", "where", "fault", "advice")
        },
    )


def _step(fields: dict[str, Any]) -> Step:
    if not re.fullmatch(r"\w+( -?\d+\.\d+)?", fields["fingerprint"]):
        raise ValueError("not a fingerprint")
    return Step(int(fields["line"]), _text(fields["name"]), fields["fingerprint"])
