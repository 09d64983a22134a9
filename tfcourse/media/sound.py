"""A recording, from its file to a spectrogram."""

from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor

from tfcourse.checkpoints.architecture import Settings
from tfcourse.checkpoints.files import Checkpoint, NameOrPath
from tfcourse.media.files import existing, unreadable
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json

RATE = 16_000
"""Samples a second."""
ENCODERS_PADDING = 0.1
"""Seconds that compression may add to a recording, and that can be cut off again."""

SAMPLE_CLIP = Path(__file__).with_name("clip.wav")
"""A synthesised sentence. scripts/make_clip.sh made it."""


def read_sound(path: str | Path) -> np.ndarray:
    """One channel of samples from -1 to 1, at 16,000 a second. A video gives its sound track."""
    path = existing(path)
    try:
        # An open file, so that no name is ever taken for an address.
        with path.open("rb") as file, av.open(file, "r") as container:
            frames = container.decode(audio=0) if container.streams.audio else []
            resampler = av.AudioResampler("fltp", rate=RATE)
            parts = [part.to_ndarray() for frame in frames for part in resampler.resample(frame)]
            parts += [part.to_ndarray() for part in resampler.resample(None)] if parts else []
    except av.FFmpegError:
        raise unreadable(path, "recording", "WAV, M4A, MP3, Ogg, FLAC and WebM") from None
    if not parts:
        raise UserError(f"{path} has no sound in it. Is it a picture, or a silent video?")
    return np.concatenate(parts, axis=1).mean(axis=0)


def _mel_filters(bands: int, window: int) -> Tensor:
    """Triangles of equal area, evenly spaced up to 1,000 Hz and ever wider above: (bands, bins)."""
    per_mel = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / per_mel, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * per_mel))
    pitches = np.fft.rfftfreq(window, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return torch.tensor(
        np.stack([np.interp(pitches, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners])
    )


def log_mel(samples: np.ndarray, model: NameOrPath) -> Tensor:
    """The spectrogram that a model expects, padded with silence: (1, bands, frames)."""
    settings = Settings(read_json(Checkpoint(model).need("preprocessor_config.json")))
    settings.only("sampling_rate", RATE)
    settings.only("dither", 0)
    seconds, window = settings.get("chunk_length", 30), settings.get("n_fft", 400)
    if np.ndim(samples) != 1 or np.asarray(samples).dtype.kind != "f":
        raise UserError("Samples should be a 1-D array of floats, like read_sound's.")
    if len(samples) > (seconds + ENCODERS_PADDING) * RATE:
        raise UserError(
            f"This recording lasts {len(samples) / RATE:.1f} seconds, and the model hears at most "
            f"{seconds}. Give it a part, such as samples[: {seconds} * {RATE}]."
        )
    samples = samples[: seconds * RATE]
    padded = torch.tensor(np.pad(samples, (0, seconds * RATE - len(samples)))).double()
    taper = torch.hann_window(window, dtype=torch.double)
    waves = torch.stft(
        padded, window, settings.get("hop_length", 160), window=taper, return_complex=True
    )
    power = _mel_filters(settings.get("feature_size", 80), window) @ waves[:, :-1].abs() ** 2
    loudness = power.clamp(min=1e-10).log10()
    # Anything 80 decibels below the loudest counts as silence. The result is roughly -1 to 1.
    return ((loudness.clamp(min=loudness.max() - 8) + 4) / 4).float()[None]
