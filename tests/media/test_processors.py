"""The settings for pictures and sound, wherever transformers keeps them."""

import json
import random

import numpy as np
import oracle
import pytest
import torch
import transformers

from tfcourse import media
from tfcourse.utils.errors import UserError

PICTURE = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
SAMPLES = np.random.default_rng(0).uniform(-1, 1, 4000).astype(np.float32)


def write(folder, combined=None, own=None):
    for name, values in [("processor", combined), ("preprocessor", own)]:
        if values is not None:
            (folder / f"{name}_config.json").write_text(json.dumps(values))
    return folder


@pytest.mark.parametrize(
    ("combined", "own"),
    [
        ({"feature_extractor": {"feature_size": 40, "chunk_length": 1}}, None),
        ({"feature_extractor": {"feature_size": 40}}, {"feature_size": 20}),
        ({"audio_processor": {"n_fft": 512, "hop_length": 100, "chunk_length": 2}}, {}),
        ({"audio_processor": {"n_fft": 512}, "feature_extractor": {"chunk_length": 1}}, None),
        ({"processor_class": "WhisperProcessor"}, {"feature_size": 20}),
    ],
)
def test_spectrograms_agree(tmp_path, combined, own):
    theirs = transformers.WhisperFeatureExtractor.from_pretrained(write(tmp_path, combined, own))
    expected = theirs(SAMPLES, sampling_rate=16_000, return_tensors="pt").input_features
    torch.testing.assert_close(media.log_mel(SAMPLES, tmp_path), expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    ("combined", "own"),
    [
        ({"image_processor": {"size": 8, "image_mean": [0.1, 0.2, 0.3]}}, None),
        ({"image_processor": {"size": {"height": 6, "width": 9}, "resample": 3}}, {"size": 4}),
        ({"feature_extractor": {"size": 8}}, {"size": [5, 7], "image_std": 2, "do_pad": True}),
        (None, {"do_resize": False, "size": {"shortest_edge": 4}, "do_normalize": None}),
    ],
)
def test_pixels_agree(tmp_path, combined, own):
    theirs = transformers.ViTImageProcessorPil.from_pretrained(write(tmp_path, combined, own))
    expected = theirs(PICTURE, return_tensors="pt").pixel_values
    torch.testing.assert_close(media.prepare_picture(PICTURE, tmp_path), expected)


@pytest.mark.parametrize(
    ("prepare", "data", "settings"),
    [
        (media.log_mel, SAMPLES, {"padding_value": 0.5}),
        (media.log_mel, SAMPLES, {"padding_side": "left"}),
        (media.log_mel, SAMPLES, {"feature_extractor_type": "Wav2Vec2FeatureExtractor"}),
        (media.log_mel, SAMPLES, {"hop_length": 0}),
        (media.prepare_picture, PICTURE, {"image_processor_type": "ConvNextImageProcessor"}),
        (media.prepare_picture, PICTURE, {"size": {"shortest_edge": 8}}),
        (media.prepare_picture, PICTURE, {"size": 8, "default_to_square": False}),
        (media.prepare_picture, PICTURE, {"pad_size": 300, "do_pad": True}),
        (media.prepare_picture, PICTURE, {"resample": 9}),
        (media.prepare_picture, PICTURE, {"image_std": [1, 0, 1]}),
    ],
)
def test_a_setting_is_refused_by_name(tmp_path, prepare, data, settings):
    with pytest.raises(UserError, match=next(iter(settings))):
        prepare(data, write(tmp_path, own=settings))


def test_no_wrong_value_escapes_as_another_error(tmp_path):
    rng, refused = random.Random(0), 0
    for prepare, data, theirs in [
        (media.log_mel, SAMPLES, transformers.WhisperFeatureExtractor(chunk_length=1)),
        (media.prepare_picture, PICTURE, transformers.ViTImageProcessorPil(size=8)),
    ]:
        for _ in range(200):
            oracle.damage(values := json.loads(theirs.to_json_string()), rng)
            try:
                assert prepare(data, write(tmp_path, own=values)).isfinite().all()
            except UserError:
                refused += 1
    assert refused > 100


def test_classes_must_be_numbered_without_a_gap(tmp_path):
    (tmp_path / "config.json").write_text('{"id2label": {"0": "cat", "2": "dog"}}')
    with pytest.raises(UserError, match="id2label"):
        media.class_names(tmp_path)
