"""A recording, from its file to a spectrogram."""

from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor

from tfcourse.checkpoints.files import NameOrPath
from tfcourse.media.files import existing, unreadable
from tfcourse.media.processors import processor_settings
from tfcourse.utils.errors import UserError

RATE = 16_000
"""Samples a second."""
CODEC_PADDING = 0.1
"""Seconds that compression may add to a recording, and that can be cut off again."""

SAMPLE_CLIP = Path(__file__).with_name("clip.wav")
"""A synthesised sentence. scripts/make_clip.sh made it."""


def read_sound(path: str | Path) -> np.ndarray:
    """One channel of samples from -1 to 1, at 16,000 a second. A video gives its sound track."""
    path = existing(path)
    parts = []
    try:
        # An open file, so that no name is ever taken for an address.
        with path.open("rb") as file, av.open(file, "r", metadata_errors="ignore") as container:
            frames = container.decode(audio=0) if container.streams.audio else []
            # Recordings that were joined can change format, and a resampler takes only one.
            for _, alike in groupby(frames, lambda f: (f.rate, f.layout.name, f.format.name)):
                resampler = av.AudioResampler("fltp", rate=RATE)
                for frame in chain(alike, [None]):
                    parts += [part.to_ndarray().mean(axis=0) for part in resampler.resample(frame)]
    except (av.FFmpegError, OSError):  # the latter when a damaged index asks for a bad seek
        raise unreadable(path, "recording", "WAV, M4A, MP3, Ogg, FLAC and WebM") from None
    if not parts:
        raise UserError(f"{path} has no sound in it. Is it a picture, or a silent video?")
    return np.concatenate(parts)


def _mel_filters(bands: int, n_fft: int) -> Tensor:
    """Triangles of equal area, evenly spaced up to 1,000 Hz and ever wider above: (bands, bins)."""
    per_mel = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / per_mel, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * per_mel))
    frequencies = np.fft.rfftfreq(n_fft, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return torch.tensor(
        np.stack([np.interp(frequencies, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners])
    )


def log_mel(samples: np.ndarray, model: NameOrPath) -> Tensor:
    """The spectrogram that a model expects, padded with silence: (1, bands, frames)."""
    settings = processor_settings(model, "feature_extractor", "audio_processor")
    settings.only("feature_extractor_type", "WhisperFeatureExtractor")
    settings.only("sampling_rate", RATE)
    settings.only("dither", 0)
    settings.only("padding_value", 0)
    settings.only("padding_side", "right")
    seconds, n_fft = settings.positive("chunk_length", 30), settings.positive("n_fft", 400)
    hop, bands = settings.positive("hop_length", 160), settings.positive("feature_size", 80)
    if max(n_fft, hop) > seconds * RATE:
        raise UserError("n_fft and hop_length should be shorter than chunk_length.")
    if np.ndim(samples) != 1 or np.asarray(samples).dtype.kind != "f":
        raise UserError("Samples should be a 1-D array of floats, like read_sound's.")
    if not np.isfinite(np.asarray(samples)).all():
        raise UserError("Some of the samples are NaN or infinite.")
    if len(samples) > (seconds + CODEC_PADDING) * RATE:
        raise UserError(
            f"This recording lasts {len(samples) / RATE:.1f} seconds, and the model hears at most "
            f"{seconds}. Give it a part, such as samples[: {seconds} * {RATE}]."
        )
    samples = samples[: seconds * RATE]
    padded = torch.tensor(np.pad(samples, (0, seconds * RATE - len(samples)))).double()
    window = torch.hann_window(n_fft, dtype=torch.double)
    spectrum = torch.stft(padded, n_fft, hop, window=window, return_complex=True)
    power = _mel_filters(bands, n_fft) @ spectrum[:, :-1].abs() ** 2
    log_power = power.clamp(min=1e-10).log10()
    # Anything 80 decibels below the loudest counts as silence. The result is roughly -1 to 1.
    return ((log_power.clamp(min=log_power.max() - 8) + 4) / 4).float()[None]
