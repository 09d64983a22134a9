"""What `get_ipython()` gives a notebook's code while it is marked."""

from functools import cached_property
from importlib import invalidate_caches
from types import ModuleType
from typing import Any

# The others install, plot, time or configure, and none of that changes an answer.
MAGICS = {"cd", "env", "file", "run", "set_env", "time", "writefile"}


class Shell:
    """IPython's own shell, started only if it is needed. Shell commands are skipped."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    @cached_property
    def _real(self) -> Any:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        config = Config(HistoryManager={"enabled": False})
        shell: Any = InteractiveShell.instance(config=config, user_module=self._module)
        shell.system, shell.getoutput = self.system, self.getoutput
        vars(self._module)["get_ipython"] = lambda: self
        return shell

    def system(self, _command: str) -> None:
        """`!command`."""

    def getoutput(self, _command: str) -> list[str]:
        """`lines = !command`."""
        return []

    def run_line_magic(self, name: str, line: str) -> Any:
        """`%name line`."""
        return self._real.run_line_magic(name, line, _stack_depth=2) if name in MAGICS else None

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        """`%%name line`."""
        if name in MAGICS:
            self._real.run_cell_magic(name, line, cell)
            invalidate_caches()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)
