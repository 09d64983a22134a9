"""Loading from a mock hub on loopback, which can fail in each way that the real one does."""

import errno
import json
import shutil
import sys
import threading
import time
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from building import environment
from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http
from oracle import edit_config, save_tiny
from paths import run

import tfcourse
from tfcourse import media
from tfcourse.checkpoints.downloading import download
from tfcourse.utils.errors import UserError

NAME, COMMIT = "me/model", "a" * 40
CASED = [2, 6, 7, 3]
HANG, DROP = "hang", "drop"
RATE_LIMIT = 429, {"RateLimit": '"resolvers";r=0;t=1'}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, file = self.server, self.path.rpartition("/")[2]
        hub.requests.append(file)
        path, body = hub.folder / file, b""
        if hub.failures.get(file):
            answer = hub.failures[file].pop(0)
        elif self.path.startswith("/api/"):
            files = [{"rfilename": each.name} for each in hub.folder.iterdir()]
            answer, body = (200, {}), json.dumps({"id": NAME, "sha": COMMIT, "siblings": files})
            body = body.encode()
        elif path.exists():
            body = path.read_bytes()
            answer = 200, {"X-Repo-Commit": COMMIT, "ETag": sha256(body).hexdigest()}
        else:
            reason = {"X-Repo-Commit": COMMIT, "X-Error-Code": "EntryNotFound"}
            answer = 404, {} if hub.is_mirror else reason
        if answer in (HANG, DROP):
            hub.stopped.wait(5 if answer == HANG else 0)
            return
        self.send_response(answer[0])
        for header in (answer[1] | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.is_mirror, self.stopped = folder, False, threading.Event()
        self.failures, self.requests, self.waits = {}, [], []
        self.address = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def unplug(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It holds a cased BERT vocabulary, and the library's waits are noted but not made."""
    (folder := tmp_path / "hub").mkdir()
    (folder / "config.json").write_text('{"model_type": "bert"}')
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (folder / "added_tokens.json").write_text('{"<bot>": 7}')
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nrome\nRome\n")
    hub = Hub(folder)
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", hub.address)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", hub.address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(_http, "time", SimpleNamespace(**vars(time) | {"sleep": hub.waits.append}))
    yield hub
    hub.unplug()


def ids():
    return tfcourse.load_tokenizer(NAME).encode("Rome<bot>").tolist()


def refusal(action=ids):
    with pytest.raises(UserError) as raised:
        action()
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json", "added_tokens.json"])
@pytest.mark.parametrize("failures", [[RATE_LIMIT] * 3, [(503, {})] * 3, [DROP]])
def test_a_passing_failure_is_waited_out(hub, file, failures):
    hub.failures[file] = list(failures)
    assert ids() == CASED
    assert hub.waits


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json", "added_tokens.json"])
@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (RATE_LIMIT, "rate limit"),
        ((503, {}), "error 503, which is an outage"),
        ((401, {"X-Error-Message": "Invalid credentials in Authorization header"}), "token"),
        ((401, {"X-Error-Code": "RepoNotFound", "X-Error-Message": "Token expired"}), "token"),
        ((401, {"X-Error-Code": "RepoNotFound"}), "no public model"),
        ((401, {"X-Error-Message": "Invalid username or password."}), "no public model"),
        ((403, {"X-Error-Code": "GatedRepo"}), "is gated"),
        ((404, {"X-Error-Code": "RevisionNotFound"}), "has no revision"),
        ((403, {}), "proxy"),
        ((407, {}), "proxy"),
        ((404, {}), "proxy or mirror"),
        ((200, {}), "sign-in page"),
        (DROP, "broke the connection"),
    ],
)
def test_a_lasting_failure_is_named_and_leaves_no_trace(hub, file, failure, cause):
    hub.failures[file] = [failure] * 99
    assert cause in refusal()
    hub.failures.clear()
    assert ids() == CASED


def test_end_tokens_are_not_lost_to_an_outage(hub):
    edit_config(save_tiny(hub.folder, "gpt2"), file="generation_config.json", eos_token_id=5)
    hub.failures["generation_config.json"] = [(502, {})] * 99
    assert "outage" in refusal(lambda: tfcourse.load(NAME))


def test_a_full_disk(hub, monkeypatch):
    def write(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(file_download, "http_get", write)
    assert "is full" in refusal()


def test_a_bug_is_not_blamed_on_the_hub(hub, monkeypatch):
    monkeypatch.setattr("tfcourse.checkpoints.hub._bar", None)
    with pytest.raises(TypeError):
        ids()


def test_no_network_and_nothing_cached(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
    hub.failures["config.json"] = [HANG] * 99
    assert "timed out" in refusal()
    assert len(hub.requests) == 2
    hub.unplug()
    assert "cannot be reached" in refusal()
    assert sum(hub.waits) < 3
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in refusal()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_mirror", [False, True])
@pytest.mark.parametrize("fetch", ["download", "load"])
def test_what_was_fetched_once_needs_no_network(hub, is_mirror, fetch):
    def load():
        config = tfcourse.load(NAME).config
        return config, ids(), media.log_mel(np.zeros(9), NAME).shape

    hub.is_mirror = is_mirror
    (save_tiny(hub.folder, "gpt2", shard="9KB") / "generation_config.json").unlink()
    edit_config(hub.folder, tokenizer_class="BertTokenizer")
    (hub.folder / "processor_config.json").write_text('{"feature_extractor": {"feature_size": 9}}')
    download(NAME) if fetch == "download" else load()
    hub.unplug()
    assert load() == (tfcourse.load_config(hub.folder), CASED, (1, 9, 3000))
    assert not hub.waits


def test_a_saved_model_is_downloaded_whole(hub):
    (hub.folder / "config.json").unlink()
    model = tfcourse.Transformer(tfcourse.Config(vocab=9))
    tfcourse.save(model, hub.folder)
    download(NAME)
    hub.unplug()
    assert tfcourse.load(NAME).config == model.config


def test_a_download_is_not_finished_by_the_weights_alone(hub):
    save_tiny(hub.folder, "bert")
    tfcourse.load(NAME)
    hub.unplug()
    assert "cannot be reached" in refusal(lambda: download(NAME))
    assert "cannot be reached" in refusal()


def test_a_cache_that_an_earlier_release_filled(hub):
    """It never asked for the settings beside a tokenizer.json, and recorded no absence."""
    tfcourse.load_tokenizer(hub.folder).backend.save(str(hub.folder / "tokenizer.json"))
    (save_tiny(hub.folder, "gpt2") / "generation_config.json").unlink()
    edit_config(hub.folder, tokenizer_class="BertTokenizer")
    for file in ("config.json", "model.safetensors", "tokenizer.json"):
        huggingface_hub.hf_hub_download(NAME, file)
    hub.failures["tokenizer_config.json"] = [(503, {})] * 99
    assert "outage" in refusal()
    hub.unplug()
    hub.waits.clear()
    with pytest.warns(UserWarning, match="tokenizer_config.json.*tfcourse download me/model"):
        assert ids() == CASED
    with pytest.warns(UserWarning, match="generation_config.json"):
        assert tfcourse.load(NAME).config == tfcourse.load_config(hub.folder)
    assert not hub.waits


@pytest.mark.slow
def test_the_command_shows_a_downloads_size_or_one_sentence(hub, tmp_path):
    env = environment(HF_ENDPOINT=hub.address, HF_HUB_CACHE=str(tmp_path / "cache"))
    env |= {"TFCOURSE_PROGRESS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

    def command(*arguments, succeeds=True):
        return run(sys.executable, "-m", "tfcourse", *arguments, env=env, succeeds=succeeds)

    printed = command("download", NAME, succeeds=False)
    assert "pickle" in printed and printed.count("\n") == 1
    save_tiny(hub.folder, "gpt2", n_positions=9000)
    total = json.loads(command("params", "me/small", "--json"))["total"]
    assert not list(tmp_path.glob("cache/*/snapshots/*/*.safetensors"))
    printed = command("download", "me/small")
    assert "small/model.safetensors: 100%" in printed and "928k" in printed
    hub.unplug()
    shutil.rmtree(hub.folder)
    assert "ready" in command("download", "me/small")
    assert f"{total:,}" in command("params", "me/small")
    printed = command("params", "me/other", succeeds=False)
    assert "config.json of me/other has not been downloaded" in printed
    assert "cannot be reached" in printed and printed.count("\n") == 1
