"""Where the course is published. Binder and Colab both start from that address."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import yaml

from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json

BINDER, COLAB = "https://mybinder.org", "https://colab.research.google.com"
WORKFLOW_COLAB_BRANCH = "colab"


@dataclass(frozen=True)
class Repository:
    """A public repository, and the branch whose notebooks know its address."""

    url: str
    branch: str
    colab_branch: str

    def launch_links(self, path: str, hub: str | None = None) -> dict[str, str]:
        """By service, the address that opens a notebook. `hub` is a JupyterHub with nbgitpuller."""
        name = self.url.removeprefix("https://github.com/")
        links = {
            "Binder": f"{BINDER}/v2/gh/{name}/{self.branch}?urlpath=lab/tree/{path}",
            "Colab": f"{COLAB}/github/{name}/blob/{self.colab_branch}/{path}",
        }
        if hub:
            opened = f"lab/tree/{name.partition('/')[2]}/{path}"
            query = urlencode({"repo": self.url, "branch": self.branch, "urlpath": opened})
            links["JupyterHub"] = f"{hub.rstrip('/')}/hub/user-redirect/git-pull?{query}"
        return links


def github_address(url: str, setting: str) -> str:
    """A repository's address in its plain form. `setting` names where it came from."""
    url = url.strip().rstrip("/").removesuffix(".git")
    if not re.fullmatch(r"https://github\.com/[\w.-]+/[\w.-]+", url):
        raise UserError(f"{setting} must look like https://github.com/OWNER/NAME, not {url!r}.")
    return url


def configured_repository(root: Path) -> Repository | None:
    """The repository that _config.yml names, if it names one."""
    try:
        settings = yaml.safe_load((root / "_config.yml").read_bytes())
    except yaml.YAMLError as error:
        raise UserError(f"_config.yml is not valid YAML: {' '.join(str(error).split())}") from None
    repository = settings.get("repository") or {}
    if not (url := (repository.get("url") or "").strip()):
        return None
    branch = repository.get("branch") or "main"
    return Repository(
        github_address(url, "repository.url in _config.yml"), branch, colab_branch=branch
    )


def workflow_repository() -> Repository | None:
    """The repository of the GitHub Actions run that is building the site, if there is one.

    The committed notebooks cannot know this address, so the workflow pushes copies that do to a
    branch of their own, for Colab to open. A private repository is of no use to Binder or Colab.
    """
    event = os.environ.get("GITHUB_EVENT_PATH")
    if event and read_json(Path(event)).get("repository", {}).get("private"):
        return None
    if name := os.environ.get("GITHUB_REPOSITORY"):
        branch = os.environ.get("GITHUB_REF_NAME", "main")
        return Repository(f"https://github.com/{name}", branch, WORKFLOW_COLAB_BRANCH)
    return None
