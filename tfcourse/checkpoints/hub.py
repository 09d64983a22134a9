"""Fetch one file from the Hugging Face hub, or say in one sentence why that cannot be done."""

import re
import sys
import warnings
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tfcourse.utils.errors import UserError
from tfcourse.utils.progress import bars_hidden

with warnings.catch_warnings(action="ignore"):  # in Jupyter it asks for widgets that we never use
    from huggingface_hub import (
        errors,
        get_hf_file_metadata,
        hf_hub_download,
        hf_hub_url,
        try_to_load_from_cache,
    )

PINNED = {
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
    "HuggingFaceTB/SmolLM2-135M": "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    "google/vit-base-patch16-224": "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "facebook/esm2_t6_8M_UR50D": "c731040fcd8d73dceaa04b0a8e6329b345b0f5df",
}
"""The chapters' models, at the revisions that their text describes."""


class Unreachable(UserError):
    """The hub did not answer, and the file is not in its local cache."""


def _bar(label: str) -> type[tqdm]:
    class Bar(tqdm):
        def __init__(self, **settings: Any) -> None:
            settings.pop("name", None)
            small = (settings.get("total") or 0) < 1e5
            hidden = small or bars_hidden()
            super().__init__(**settings | {"desc": label, "disable": hidden, "file": sys.stderr})

    return Bar


def fetch(name: str, revision: str, file: str) -> Path | None:
    """The file's place in the hub's local cache, or None if the model has no such file."""
    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        url = hf_hub_url(name, file, revision=revision)
    except errors.HFValidationError:
        raise UserError(f"There is no folder {name!r}, and no hub model has such a name.") from None
    found = Path(cached) if isinstance(cached, str) else None
    if cached is not None and re.fullmatch(r"[0-9a-f]{40}", revision):
        return found
    try:
        # Ask once first: a download retries for half a minute, and then hides the cause.
        get_hf_file_metadata(url, timeout=10)
    except Exception as error:  # the HTTP library, and so its errors, change between releases
        status = getattr(getattr(error, "response", None), "status_code", None)
        return found or _explain(error, status, name, revision, file)
    try:
        bar = _bar(f"{name.rpartition('/')[2]}/{file}")
        return Path(hf_hub_download(name, file, revision=revision, tqdm_class=bar))
    except Exception as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise UserError(f"Downloading {file} of {name} failed ({cause}): try again.") from error


def _explain(error: Exception, status: int | None, name: str, revision: str, file: str) -> Any:
    if isinstance(error, errors.GatedRepoError):
        raise UserError(
            f"{name} is gated: accept its terms on its hub page, then run `hf auth login`."
        ) from None
    if isinstance(error, errors.RevisionNotFoundError):
        raise UserError(f"{name} has no revision {revision!r}.") from None
    if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 403):
        nearest = get_close_matches(name, set(PINNED) - {name}, n=1, cutoff=0.8)
        guess = f" (did you mean {nearest[0]!r}?)" if nearest else ""
        raise UserError(
            f"There is no folder {name!r}, and the hub offers no public model of that name{guess}."
        ) from None
    if status == 404:
        return None
    cause = f"answered with error {status}" if status else "cannot be reached"
    raise Unreachable(
        f"{file} of {name} has not been downloaded, and the Hugging Face hub {cause}."
    ) from None
