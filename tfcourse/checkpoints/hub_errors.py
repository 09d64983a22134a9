"""Why a request to the Hugging Face hub failed, in one sentence."""

import errno
import re
from collections.abc import Collection
from difflib import get_close_matches
from importlib import import_module
from urllib.request import getproxies

from huggingface_hub import constants, errors

from tfcourse.utils.errors import UserError

# httpx or httpx2, depending on huggingface_hub's release.
_http = import_module(errors.HTTPError.__module__.partition(".")[0])

FAILURES = (OSError, RuntimeError, errors.XetDownloadError, _http.HTTPError, _http.InvalidURL)
"""What a download raises. Its Rust back end, Xet, reports some failures as a RuntimeError."""


class Unreachable(UserError):
    """The hub did not answer at all, and the file is not in its local cache."""


def root_cause(error: BaseException) -> BaseException:
    """huggingface_hub reports most failures as a file that is missing from its cache."""
    wrapped = isinstance(error, errors.LocalEntryNotFoundError)
    return error.__cause__ or error if wrapped else error


def explain(
    error: BaseException, name: str, revision: str, file: str, known_names: Collection[str]
) -> UserError:
    """The error to show for one of `FAILURES`."""
    error = root_cause(error)
    missing = f"{file} of {name} has not been downloaded"
    if cause := _why_no_answer(error):
        return Unreachable(f"{missing}, and {cause}.")
    if not isinstance(error, errors.HfHubHTTPError):
        return UserError(f"{missing}, because {_why_not_stored(error)}.")
    if isinstance(error, errors.GatedRepoError):
        return UserError(
            f"{name} is gated: accept its terms on its hub page, then run `hf auth login`."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return UserError(f"{name} has no revision {revision!r}.")
    status, said = error.response.status_code, error.response.headers.get("X-Error-Message", "")
    nearest = get_close_matches(name, set(known_names) - {name}, n=1, cutoff=0.8)
    guess = f" (did you mean {nearest[0]!r}?)" if nearest and name not in known_names else ""
    # The hub also answers 401 when asked for a model that does not exist.
    unknown = isinstance(error, errors.RepositoryNotFoundError) or "username or password" in said
    if status == 401 and (not unknown or re.search("credentials|token|expired", said, re.I)):
        return UserError(
            f"{missing}, because the hub wants a valid access token, and yours may have expired: "
            "run `hf auth login`, and correct or unset HF_TOKEN."
        )
    if unknown:
        return UserError(
            f"There is no folder {name!r}, and the hub offers no public model of that name{guess}."
        )
    return UserError(f"{missing}{guess}, because {_why_refused(status, said)}.")


def _why_no_answer(error: BaseException) -> str | None:
    hub = "the Hugging Face hub"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return f"HF_HUB_OFFLINE is set, so {hub} cannot be reached"
    if isinstance(error, _http.ProxyError):
        return f"{hub} cannot be reached, because the proxy refused the connection ({error})"
    if isinstance(error, _http.InvalidURL | _http.UnsupportedProtocol):
        return f"{hub} cannot be reached, because HF_ENDPOINT or the proxy is not a valid address"
    if isinstance(error, _http.TimeoutException):
        return (
            f"{hub} cannot be reached, because the request timed out: check the network, or raise "
            "HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT"
        )
    if not isinstance(error, _http.TransportError):
        return None
    if "CERTIFICATE" in str(error):
        return (
            f"{hub} cannot be reached, because its certificate is not trusted: behind a proxy that "
            "inspects traffic, set SSL_CERT_FILE"
        )
    what = "cannot be reached" if isinstance(error, _http.ConnectError) else "broke the connection"
    proxied = {"http", "https", "all"} & set(getproxies())
    return f"{hub} {what}: check the network{' and the proxy' if proxied else ''}"


def _why_refused(status: int, said: str) -> str:
    if status == 429:
        return "the hub's rate limit was reached (error 429): wait, or run `hf auth login`"
    if status >= 500 or status == 408:
        return f"the hub answered with error {status}, which is an outage: try again later"
    if said:  # only the hub itself sends this header
        return f"the hub answered with error {status} ({said.rstrip('.')})"
    if status in (403, 407):
        return f"a proxy, firewall or mirror refused the request (error {status})"
    return (
        f"a proxy or mirror answered with error {status} in the hub's place: check the name, the "
        "network and HF_ENDPOINT"
    )


def _why_not_stored(error: BaseException) -> str:
    if isinstance(error, errors.FileMetadataError | _http.TooManyRedirects):
        return (
            "a proxy or a network's sign-in page answered in the hub's place: check the network "
            "and HF_ENDPOINT"
        )
    code, text = getattr(error, "errno", None), str(error).partition("\n")[0].rstrip(".")
    if code in (errno.ENOSPC, errno.EDQUOT) or "No space left" in text:
        return f"the disk that holds {constants.HF_HUB_CACHE} is full: free some, or set HF_HOME"
    if isinstance(error, OSError) and code:
        return f"{constants.HF_HUB_CACHE} cannot be written ({error.strerror}): set HF_HOME"
    return f"the transfer failed ({text}): try again"
