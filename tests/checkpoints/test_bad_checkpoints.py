"""Each checkpoint that cannot be loaded gets one sentence that names the cause."""

import json
import shutil
import sys
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from building import environment
from oracle import edit_config, save_tiny
from paths import run
from safetensors.torch import load_file, save_file

import tfcourse


def refusal(place, loader=tfcourse.load):
    with pytest.raises(ValueError) as raised:
        loader(place)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "inverse_layer_idx=true"),
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention=true"),
        ("gpt2", {"activation_function": "mish"}, 'activation_function="mish"'),
        ("gpt2", {"pruned_heads": {"0": [1]}}, "pruned_heads"),
        ("gpt2", {"model_type": "mamba"}, "model_type='mamba', only gpt2, bert"),
        ("gpt2", {"n_embd": "24"}, 'n_embd should be like 768, not "24"'),
        ("gpt2", {"n_layer": 3}, "weights lack h.2.attn.c_attn.bias and 11 more"),
        ("gpt2", {"n_layer": 1}, "no place for the weights h.1."),
        ("gpt2", {"n_inner": 7}, "mlp.c_"),
        ("gpt2", {"tie_word_embeddings": False}, "weights lack lm_head.weight"),
        ("bert", {"position_embedding_type": "relative_key"}, '_type="relative_key"'),
        ("bert", {"is_decoder": True}, "is_decoder=true"),
        ("bert", {"auto_map": {"AutoModel": "custom.Model"}}, "auto_map"),
        ("t5", {"feed_forward_proj": "gated-tanh"}, 'feed_forward_proj="gated-tanh"'),
        ("llama", {"rope_scaling": {"type": "yarn"}}, 'rope_scaling.rope_type="yarn"'),
        ("llama", {"rope_parameters": {"rope_type": "dynamic"}}, 'rope_type="dynamic"'),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor=0.5"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("vit", {"image_size": [8, 12]}, "only squares, not image_size=[8, 12]"),
        ("whisper", {"scale_embedding": True}, "scale_embedding=true"),
        ("esm", {"position_embedding_type": "absolute"}, '_type="absolute"'),
        ("llama", {"is_causal": False}, "is_causal=false"),
    ],
)
def test_a_setting_is_refused_by_name(tmp_path, kind, settings, message):
    edit_config(save_tiny(tmp_path, kind), **settings)
    assert message in refusal(tmp_path)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "generation_config.json"])
@pytest.mark.parametrize("share", [0, 0.01, 0.9])
def test_a_file_that_is_cut_short(tmp_path, file, share):
    path = save_tiny(tmp_path, "gpt2") / file
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert f"{file} is damaged or cut short" in refusal(tmp_path)


def test_missing_files(tmp_path):
    assert "There is no folder" in refusal(tmp_path / "absent")
    assert "There is no folder" in refusal("./absent")
    assert "There is no folder" in refusal("not a name")
    assert "has no config.json" in refusal(tmp_path)
    save_tiny(tmp_path, "llama", shard="9KB")
    assert "is a file: give the folder" in refusal(tmp_path / "config.json")
    assert "has no tokenizer.json" in refusal(tmp_path, tfcourse.load_tokenizer)
    shard = next(tmp_path.glob("model-00002*"))
    shard.unlink()
    assert f"has no {shard.name}" in refusal(tmp_path)
    (tmp_path / "model.safetensors.index.json").rename(tmp_path / "pytorch_model.bin")
    assert "pickle" in refusal(tmp_path)


def test_whole_number_weights_are_refused(tmp_path):
    path = save_tiny(tmp_path, "llama") / "model.safetensors"
    save_file({name: each.to(torch.int8) for name, each in load_file(path).items()}, path)
    assert "quantised weights" in refusal(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(tmp_path, encoding):
    path = save_tiny(tmp_path, "gpt2") / "config.json"
    expected = tfcourse.load_config(tmp_path)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert tfcourse.load(tmp_path).config == expected


def test_a_loaded_model_no_longer_needs_its_file(tmp_path):
    model, ids = tfcourse.load(save_tiny(tmp_path, "llama")), torch.tensor([[1, 2]])
    before = model(ids)
    with (tmp_path / "model.safetensors").open("r+b") as file:
        file.write(bytes(20_000))
    assert torch.equal(model(ids), before)


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the hub on loopback, and a way to run the command against it."""
    refusals = {"gated": (401, "GatedRepo"), "absent": (401, "RepoNotFound"), "down": (503, "")}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            *_, name, _, _, file = self.path.split("/")
            path = tmp_path / name / file
            data = path.read_bytes() if path.exists() else b""
            status, code = refusals.get(name, (200, "") if data else (404, "EntryNotFound"))
            self.send_response(status)
            headers = {"X-Error-Code": code, "X-Repo-Commit": "a" * 40, "Content-Length": len(data)}
            for header in {**headers, "ETag": sha256(data).hexdigest()}.items():
                self.send_header(*header)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    env = environment(HF_ENDPOINT=address, HF_HUB_CACHE=str(tmp_path / "cache"))
    env |= {"TFCOURSE_PROGRESS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

    def command(*arguments, succeeds=True):
        return run(sys.executable, "-m", "tfcourse", *arguments, env=env, succeeds=succeeds)

    def unplug():
        server.shutdown()
        server.server_close()

    yield command, unplug
    unplug()


@pytest.mark.slow
def test_the_hubs_refusals(hub, tmp_path):
    command, unplug = hub
    (save_tiny(tmp_path / "pickled", "gpt2") / "model.safetensors").unlink()
    for name, message in [
        ("gated", "a/gated is gated"),
        ("absent", "no public model of that name"),
        ("down", "answered with error 503"),
        ("pickled", "pickle"),
    ]:
        printed = command("download", f"a/{name}", succeeds=False)
        assert message in printed and printed.count("\n") == 1
    unplug()
    printed = command("params", "a/other", succeeds=False)
    assert "config.json of a/other has not been downloaded" in printed
    assert "cannot be reached" in printed and printed.count("\n") == 1


@pytest.mark.slow
def test_a_download_shows_its_size_and_then_needs_no_network(hub, tmp_path):
    command, unplug = hub
    save_tiny(tmp_path / "small", "gpt2", n_positions=9000)
    total = json.loads(command("params", "a/small", "--json"))["total"]
    assert not list(tmp_path.glob("cache/**/*.safetensors"))
    printed = command("download", "a/small")
    assert "small/model.safetensors: 100%" in printed and "928k" in printed
    unplug()
    shutil.rmtree(tmp_path / "small")
    assert "ready" in command("download", "a/small")
    assert f"{total:,}" in command("params", "a/small")
