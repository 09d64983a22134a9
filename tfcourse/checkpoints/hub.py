"""Fetch a model's files from the Hugging Face hub, or from its local cache."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tfcourse.utils.errors import UserError
from tfcourse.utils.progress import bars_hidden

with warnings.catch_warnings(action="ignore"):  # in Jupyter it asks for widgets that we never use
    from huggingface_hub import (
        ModelInfo,
        constants,
        errors,
        hf_hub_download,
        hf_hub_url,
        model_info,
        try_to_load_from_cache,
    )
    from huggingface_hub.file_download import repo_folder_name
    from huggingface_hub.utils import (
        build_hf_headers,
        hf_raise_for_status,
        http_backoff,
        validate_repo_id,
    )

    from tfcourse.checkpoints.hub_errors import FAILURES, explain, root_cause

COMMIT = r"[0-9a-f]{40}"

PINNED = {
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
    "HuggingFaceTB/SmolLM2-135M": "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    "google/vit-base-patch16-224": "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "facebook/esm2_t6_8M_UR50D": "c731040fcd8d73dceaa04b0a8e6329b345b0f5df",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
"""The chapters' models, at the revisions that their text describes."""


class Repository:
    """One model on the hub. Once a file is found, every other comes from the same commit."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        try:
            validate_repo_id(name)
        except errors.HFValidationError:
            raise UserError(
                f"There is no folder {name!r}, and no hub model has such a name."
            ) from None
        self.name, self.revision = name, revision or PINNED.get(name, "main")
        self._no_answer: Exception | None = None  # kept, so that a timeout is waited for once

    def has_cached(self, file: str) -> bool:
        """Whether a file is on this machine already."""
        return isinstance(try_to_load_from_cache(self.name, file, revision=self.revision), str)

    def fetch(self, file: str, retry_connecting: bool = True) -> Path | None:
        """The file's place in the cache, or None if the model is known to have no such file."""
        found = try_to_load_from_cache(self.name, file, revision=self.revision)
        if found is None or not re.fullmatch(COMMIT, self.revision):  # a branch can move
            try:
                with _quiet_retries():
                    found = self._refresh(file, found, retry_connecting)
            except FAILURES as error:
                raise explain(error, self.name, self.revision, file, PINNED) from None
        if not isinstance(found, str):
            return None
        self.revision = Path(found).parent.name
        return Path(found)

    def _refresh(self, file: str, cached: object, retry_connecting: bool) -> object:
        try:
            response = self._head(file, retry_connecting and cached is None)
        except FAILURES:
            if cached is None:
                raise
            return cached
        try:
            # The download waits out what may pass, and falls back on a cached file by itself.
            if cached is None and response.status_code in (401, 403, 404, 407):
                hf_raise_for_status(response)
            bar = _bar(f"{self.name.rpartition('/')[2]}/{file}")
            return hf_hub_download(self.name, file, revision=self.revision, tqdm_class=bar)
        except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
            if (commit := self._commit_lacking(file, root_cause(error))) is None:
                raise
        self._record_absence(file, commit)
        return None

    def _head(self, file: str, retry: bool) -> Any:
        """Find out whether the hub answers. A download would wait six minutes to learn that."""
        if self._no_answer:
            raise self._no_answer
        try:
            return http_backoff(
                "HEAD",
                hf_hub_url(self.name, file, revision=self.revision),
                headers=build_hf_headers(),
                timeout=constants.HF_HUB_ETAG_TIMEOUT,
                follow_redirects=False,
                max_retries=1 if retry else 0,
                retry_on_status_codes=(),
            )
        except FAILURES as error:
            self._no_answer = error
            raise

    def _commit_lacking(self, file: str, error: BaseException) -> str | None:
        """The commit that has no such file, if the error shows that."""
        if not isinstance(error, errors.HfHubHTTPError) or error.response.status_code != 404:
            return None
        if isinstance(error, errors.RemoteEntryNotFoundError):
            return error.response.headers.get("X-Repo-Commit", self.revision)
        # A mirror may leave out the reason for a 404. Its list of files then has to say.
        listing = None if error.response.headers.get("X-Error-Code") else self._listing
        if listing and listing.siblings and all(s.rfilename != file for s in listing.siblings):
            return listing.sha or self.revision
        return None

    @cached_property
    def _listing(self) -> ModelInfo | None:
        timeout = constants.HF_HUB_ETAG_TIMEOUT
        try:
            return model_info(self.name, revision=self.revision, timeout=timeout)
        except (errors.RemoteEntryNotFoundError, ValueError, KeyError):  # no such service there
            return None

    def _record_absence(self, file: str, commit: str) -> None:
        """In the cache's own form, for a later run with no network."""
        if re.fullmatch(COMMIT, commit):
            folder = repo_folder_name(repo_id=self.name, repo_type="model")
            record = Path(constants.HF_HUB_CACHE, folder, ".no_exist", commit, file)
            with suppress(OSError):  # a class may share a cache that it cannot write
                record.parent.mkdir(parents=True, exist_ok=True)
                record.touch()


@contextmanager
def _quiet_retries() -> Iterator[None]:
    """The library logs two lines for each try. Only a rate limit's long wait is worth telling."""

    def keep(record: logging.LogRecord) -> bool:
        waiting = record.getMessage().startswith("Rate limited") and not bars_hidden()
        return waiting or record.levelno != logging.WARNING

    loggers = [logging.getLogger(each.__module__) for each in (http_backoff, hf_hub_download)]
    for logger in loggers:
        logger.addFilter(keep)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(keep)


def _bar(label: str) -> type[tqdm]:
    class Bar(tqdm):
        def __init__(self, **settings: Any) -> None:
            settings.pop("name", None)
            small = (settings.get("total") or 0) < 1e5
            hidden = small or bars_hidden()
            super().__init__(**settings | {"desc": label, "disable": hidden, "file": sys.stderr})

    return Bar
