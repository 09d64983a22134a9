"""ViT, Whisper and ESM-2 against transformers, and the reading of pictures and sound."""

import av
import numpy as np
import oracle
import pytest
import torch
import transformers
from oracle import save_tiny, theirs
from PIL import Image

import tfcourse
from tfcourse import media
from tfcourse.checkpoints.hub import PINNED

VIT, WHISPER, ESM = list(PINNED)[4:7]


def assert_close(ours, expected):
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"head_dim": 5},
        {"qkv_bias": False, "num_channels": 1, "patch_size": [6, 6], "hidden_act": "relu"},
    ],
)
def test_a_tiny_vit(tmp_path, settings):
    model, reference = tfcourse.load(save_tiny(tmp_path, "vit", **settings)), theirs(tmp_path)
    pixels = torch.randn(2, model.config.channels, 12, 12)
    assert_close(model(pixels), reference(pixels).logits)
    oracle.assert_same_count(model, reference)
    with pytest.raises(ValueError, match=r"reads pictures.*12, 12\), not \(2, \d, 8, 12\)"):
        model(pixels[:, :, :8])


@pytest.mark.parametrize(
    "settings",
    [{}, {"encoder_layers": 1, "decoder_attention_heads": 2, "tie_word_embeddings": False}],
)
def test_a_tiny_whisper(tmp_path, settings):
    model, reference = tfcourse.load(save_tiny(tmp_path, "whisper", **settings)), theirs(tmp_path)
    frames, ids = torch.randn(3, 5, 18), oracle.padded(7)[0]
    assert_close(model(ids, source=frames), reference(frames, decoder_input_ids=ids).logits)
    oracle.assert_same_count(model, reference)
    new = tfcourse.generate(model, frames, 4, prefix=ids, end_tokens=())
    logits = reference(frames, decoder_input_ids=torch.cat([ids, new], dim=1)).logits
    assert torch.equal(new, logits.argmax(dim=-1)[:, 6:-1])
    with pytest.raises(ValueError, match="reads spectrograms"):
        tfcourse.generate(model, ids)


@pytest.mark.parametrize(
    "settings", [{}, {"token_dropout": True, "emb_layer_norm_before": True, "rope_theta": 50.0}]
)
def test_a_tiny_esm(tmp_path, settings):
    model, reference = tfcourse.load(save_tiny(tmp_path, "esm", **settings)), theirs(tmp_path)
    ids, mask = oracle.padded(60)
    ids[:, 25:31] = 5
    oracle.assert_same_logits(model, reference, ids.masked_fill(~mask, 1), mask)
    reference.esm.contact_head = None
    oracle.assert_same_count(model, reference)


@pytest.mark.slow
def test_the_real_vit_and_its_pixels():
    pixels = media.prepare_picture(media.read_picture(media.sample_picture()), VIT)
    processor = transformers.ViTImageProcessorPil.from_pretrained(VIT, revision=PINNED[VIT])
    expected = processor(Image.open(media.sample_picture()), return_tensors="pt").pixel_values
    torch.testing.assert_close(pixels, expected)
    reference = theirs(VIT, revision=PINNED[VIT])
    assert_close(tfcourse.load(VIT)(pixels), reference(expected).logits)
    assert media.class_names(VIT) == [reference.config.id2label[n] for n in range(1000)]


@pytest.mark.slow
def test_the_real_whisper_and_its_spectrogram():
    samples = media.read_sound(media.SAMPLE_CLIP)
    processor = transformers.AutoProcessor.from_pretrained(WHISPER, revision=PINNED[WHISPER])
    expected = processor(samples, sampling_rate=16_000, return_tensors="pt").input_features
    frames = media.log_mel(samples, WHISPER)
    assert_close(frames, expected)
    text = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|> The same machine"
    ids = tfcourse.load_tokenizer(WHISPER).encode(text, special=False)[None]
    assert ids[0].tolist() == processor.tokenizer.encode(text, add_special_tokens=False)
    reference = theirs(WHISPER, revision=PINNED[WHISPER])(frames, decoder_input_ids=ids)
    assert_close(tfcourse.load(WHISPER)(ids, source=frames), reference.logits)
    assert media.log_mel(np.zeros(480_256), WHISPER).shape == frames.shape  # 30 s, saved as M4A
    with pytest.raises(ValueError, match=r"lasts 31\.0 seconds"):
        media.log_mel(np.zeros(31 * 16_000), WHISPER)


@pytest.mark.slow
def test_the_real_esm_and_its_tokens():
    texts = ["MQIFVK<mask>LTGKTITLEVEPS<mask>TIENVKAKIQDKEG" * 9, "MKT AY\nIAKjj"]
    ids, mask = tfcourse.load_tokenizer(ESM).batch(texts)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ESM, revision=PINNED[ESM])
    assert [row[real].tolist() for row, real in zip(ids, mask, strict=True)] == tokenizer(
        texts
    ).input_ids
    oracle.assert_same_logits(tfcourse.load(ESM), theirs(ESM, revision=PINNED[ESM]), ids, mask)


@pytest.mark.parametrize("suffix", ["jpg", "png", "heic", "avif", "webp", "tiff"])
def test_a_picture_from_a_phone_held_sideways(tmp_path, suffix):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:32, :, 0] = 250
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned a quarter clockwise
    Image.fromarray(np.rot90(upright)).save(
        tmp_path / f"é.{suffix}", exif=exif.tobytes(), quality=95
    )
    for longest, expected in [(None, upright), (99, upright), (32, upright[::2, ::2])]:
        read = media.read_picture(tmp_path / f"é.{suffix}", longest)
        assert np.abs(read - expected.astype(int)).mean() < 6


@pytest.mark.parametrize(
    ("mode", "colour", "expected"),
    [
        ("RGBA", (9, 9, 9, 0), 255),
        ("L", 80, 80),
        ("I;16", 80 * 257, 80),
        ("I", 80 * 257, 80),
        ("I", 80, 80),
        ("F", 80 / 255, 80),
        ("CMYK", (0, 0, 0, 255), 0),
    ],
)
def test_other_kinds_of_colour(tmp_path, mode, colour, expected):
    Image.new(mode, (3, 2), colour).save(tmp_path / "a.tiff")
    assert np.array_equal(media.read_picture(tmp_path / "a.tiff"), np.full((2, 3, 3), expected))


@pytest.mark.parametrize(
    ("suffix", "codec", "rate"),
    [
        ("wav", "pcm_s24le", 8000),
        ("m4a", "aac", 44100),
        ("mp3", "mp3", 44100),
        ("webm", "libopus", 48000),
        ("ogg", "libopus", 48000),
        ("flac", "flac", 96000),
    ],
)
def test_a_stereo_recording_keeps_its_pitch_length_and_loudness(tmp_path, suffix, codec, rate):
    tone = np.float32(0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate))
    with av.open(tmp_path / f"a.{suffix}", "w") as file:
        stream = file.add_stream(codec, rate=rate, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([tone, tone]), format="fltp", layout="stereo")
        frame.rate = rate
        file.mux([*stream.encode(frame), *stream.encode(None)])
    samples = media.read_sound(tmp_path / f"a.{suffix}")
    assert len(samples) == pytest.approx(16_000, rel=0.05)
    assert np.abs(np.fft.rfft(samples, 16_000)).argmax() == 440
    assert samples.std() == pytest.approx(tone.std(), rel=0.1)


def test_recordings_of_two_formats_that_were_joined(tmp_path):
    for name, rate, layout in [("a", 44100, "stereo"), ("b", 32000, "mono")]:
        with av.open(tmp_path / name, "w", format="adts") as file:
            stream = file.add_stream("aac", rate=rate, layout=layout)
            silence = np.zeros((stream.layout.nb_channels, rate), np.float32)
            frame = av.AudioFrame.from_ndarray(silence, format="fltp", layout=layout)
            frame.rate = rate
            file.mux([*stream.encode(frame), *stream.encode(None)])
    (tmp_path / "both.aac").write_bytes(b"".join((tmp_path / name).read_bytes() for name in "ab"))
    assert len(media.read_sound(tmp_path / "both.aac")) == pytest.approx(32_000, rel=0.1)


def test_whispers_second_name_for_its_heads_wins(tmp_path):
    oracle.edit_config(save_tiny(tmp_path, "whisper"), num_attention_heads=2)
    frames, ids = torch.randn(3, 5, 18), oracle.padded(7)[0]
    expected = theirs(tmp_path)(frames, decoder_input_ids=ids).logits
    assert_close(tfcourse.load(tmp_path)(ids, source=frames), expected)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "a.cr3").write_bytes(b"not really" * 99)
    (tmp_path / "cut.jpg").write_bytes(media.sample_picture().read_bytes()[:9000])
    for read, file, message in [
        (media.read_picture, tmp_path / "a.cr3", "as CR3"),
        (media.read_picture, tmp_path / "cut.jpg", "it is damaged"),
        (media.read_picture, tmp_path / "absent.png", "There is no file"),
        (media.read_sound, tmp_path / "a.cr3", "as CR3"),
        (media.read_sound, media.sample_picture(), "no sound in it"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(file)
    with pytest.raises(TypeError, match="not a value of type ndarray"):
        media.read_sound(np.zeros(9))


@pytest.mark.parametrize(
    "text",
    [
        "MQIFVK",
        "mqifvk\n",
        "\ufeff>sp|P0CG48|Name\r\nMQI\r\nFVK*\r\n",
        "  1 mqi fvk  6",
        "MQI\xa0FVK",
    ],
)
def test_a_protein_as_people_paste_it(text):
    assert media.amino_acids(text) == "MQIFVK"


@pytest.mark.parametrize(
    ("text", "message"),
    [("Met-Gln", "'-' is no amino"), (">a\nMQ\n>b\nMK", "several"), (">a MQIF", "no amino acids")],
)
def test_what_is_not_one_protein_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        media.amino_acids(text)
