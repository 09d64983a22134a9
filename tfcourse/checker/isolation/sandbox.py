"""Keep a worker away from everything else on the machine, as far as this machine allows."""

import compileall
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfcourse.utils.errors import UserError
from tfcourse.utils.package import PACKAGE

SYSTEM = ["/usr", "/lib", "/lib64", "/etc/ld.so.cache", "/proc/cpuinfo", "/sys/devices/system/cpu"]
WORKER = "tfcourse.checker.isolation.worker"
NOBODY = 65534
HOME = "/tmp/student"
MAX_FOLDER_BYTES = 256 << 20
NO_SANDBOX_WARNING = (
    "bubblewrap is missing or does not work here, so students' code is not confined: it can use "
    "the network, and read or change whatever {who} can. Its time and output are still limited."
)


@dataclass(frozen=True)
class Sandbox:
    """A way to start a process.

    Attributes:
        bubblewrap: The start of its command line, if it is used.
        user: Another user to run as.
    """

    bubblewrap: tuple[str, ...] = ()
    user: int | None = None

    @property
    def warning(self) -> str:
        """What an instructor should know before grading starts, or nothing."""
        who = "your account" if self.user is None else "the user nobody"
        return "" if self.bubblewrap else NO_SANDBOX_WARNING.format(who=who)

    def start(self, arguments: Sequence[str], folder: Path) -> "subprocess.Popen[bytes]":
        """Start Python in an empty folder that it may write to, with none of our environment."""
        threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
        env = {
            **threads,
            "USER": "student",
            "PYTHONHASHSEED": "0",
            "PYTHONPATH": str(PACKAGE.parent),
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONBREAKPOINT": "0",
            "PYTHONUTF8": "1",
            "TFCOURSE_FLAT_FOLDER": "1",
            "MPLBACKEND": "agg",
            "CUDA_VISIBLE_DEVICES": "",
            **dict.fromkeys(["HOME", "USERPROFILE"], HOME if self.bubblewrap else str(folder)),
        }
        env |= {name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ}
        command = [sys.executable, "-B", "-P", *arguments]
        if self.bubblewrap:
            home = ["--dir", HOME, "--chdir", HOME]
            command = [*self.bubblewrap, *home, "--remount-ro", "/", *command]
        other: dict[str, Any] = {}
        if self.user is not None:
            os.chown(folder, self.user, self.user)
            other = {"user": self.user, "group": self.user, "extra_groups": []}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            **pipes,
            **other,
        )


def best_sandbox(secrets: Sequence[Path] = ()) -> Sandbox:
    """The tightest that works. `secrets` are hidden even inside Python's own folders."""
    # A worker cannot save bytecode, and starts often.
    compileall.compile_dir(PACKAGE, quiet=2)
    for sandbox in _candidates([path.resolve() for path in secrets]):
        try:
            with tempfile.TemporaryDirectory() as folder:
                process = sandbox.start(["-c", f"import {WORKER}"], Path(folder))
                process.communicate()
        except OSError:
            continue
        if process.returncode == 0:
            return sandbox
    raise UserError(f"Cannot start {sys.executable} to run the students' code.")


def _candidates(secrets: list[Path]) -> Iterator[Sandbox]:
    if program := shutil.which("bwrap"):
        libraries = [path for path in sys.path if path.endswith("-packages")]
        needed = [*SYSTEM, sys.base_prefix, sys.prefix, sysconfig.get_path("stdlib"), *libraries]
        visible = [path for path in dict.fromkeys([*needed, str(PACKAGE)]) if Path(path).exists()]
        mounts = [word for path in visible for word in ("--ro-bind", path, path)]
        for secret in secrets:
            if any(secret.is_relative_to(path) for path in visible) and secret.exists():
                cover = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", os.devnull]
                mounts += [*cover, str(secret)]
        isolation = [
            program,
            "--unshare-all",
            "--die-with-parent",
            "--new-session",
            "--cap-drop",
            "ALL",
        ]
        isolation += ["--dev", "/dev", "--remount-ro", "/dev"]
        for size in (["--size", str(MAX_FOLDER_BYTES)], []):  # older versions cannot limit it
            yield Sandbox((*isolation, *size, "--tmpfs", "/tmp", *mounts))
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        yield Sandbox(user=NOBODY)
    yield Sandbox()
