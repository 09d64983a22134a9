"""A picture, from its file to a model's pixels."""

import struct
import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener
from torch import Tensor

from tfcourse.checkpoints.architecture import Settings
from tfcourse.checkpoints.files import Checkpoint, NameOrPath
from tfcourse.media.files import existing, unreadable
from tfcourse.media.processors import processor_settings
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json
from tfcourse.validation.settings import check_count

register_heif_opener()  # what iPhones save

VIT_PROCESSORS = ("ViTFeatureExtractor", *(f"ViTImageProcessor{e}" for e in ("", "Fast", "Pil")))


def sample_picture() -> Path:
    """The portrait of Grace Hopper that comes with matplotlib."""
    from matplotlib import get_data_path

    return Path(get_data_path(), "sample_data", "grace_hopper.jpg")


def read_picture(path: str | Path, longest: int | None = None) -> np.ndarray:
    """Red, green and blue from 0 to 255: (height, width, 3), upright, and on white where clear.

    With `longest`, a larger picture is shrunk until no side is longer. That saves much memory.
    """
    path = existing(path)
    if longest is not None:
        check_count("longest", longest, 1)
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    try:
        with quiet, Image.open(path) as opened:
            picture = _in_eight_bits(opened)
            if longest:
                picture.thumbnail((longest, longest))
            _turn_upright(picture)
            if picture.has_transparency_data:
                white = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(white, picture.convert("RGBA"))
            return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except Image.DecompressionBombError:
        raise UserError(f"{path} has too many pixels: save a smaller copy.") from None
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError):
        raise unreadable(path, "picture", "JPEG, PNG, HEIC, AVIF, WebP, GIF and TIFF") from None


def _turn_upright(picture: Image.Image) -> None:
    try:
        ImageOps.exif_transpose(picture, in_place=True)
    except (TypeError, struct.error) as error:  # Pillow rewrites every tag, and trusts their types
        raise OSError("damaged EXIF data") from error


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow would clip deep greys to white, and round fractions down to black."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    _turn_upright(picture)
    values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
    whites = {"I": (255, 65535), "F": (1, 255, 65535)}.get(picture.mode, (65535,))
    white = next((level for level in whites if values.max() <= level), values.max())
    return Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))


def prepare_picture(picture: np.ndarray, model: NameOrPath) -> Tensor:
    """Resize and rescale a picture as a model's own settings say: (1, 3, side, side)."""
    if getattr(picture, "dtype", None) != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
        raise UserError(
            "A picture should be an array like read_picture's: (height, width, 3), uint8."
        )
    settings = processor_settings(model, "image_processor")
    # Other classes have other defaults and steps. The second setting is the older name.
    kind = "image_processor_type"
    kind = kind if settings.get(kind) else "feature_extractor_type"
    settings.only(kind, *VIT_PROCESSORS)
    settings.only("do_center_crop", False)
    if settings.get("do_pad", False):
        settings.only("pad_size")
    image = Image.fromarray(picture)
    if settings.flag("do_resize", True):
        settings.only("resample", *Image.Resampling)
        image = image.resize(_width_and_height(settings), settings.get("resample", 2))
    values = np.asarray(image, dtype=float)
    if settings.flag("do_rescale", True):
        values = values * settings.get("rescale_factor", 1 / 255)
    if settings.flag("do_normalize", True):
        mean, std = (_per_channel(settings, name) for name in ("image_mean", "image_std"))
        if not std.all():
            raise UserError("image_std should not be 0.")
        values = (values - mean) / std
    return torch.tensor(values.transpose(2, 0, 1)[None], dtype=torch.float32).contiguous()


def _width_and_height(settings: Settings) -> tuple[int, int]:
    match size := settings.get("size") or {"height": 224, "width": 224}:
        case {"height": int(height), "width": int(width), **rest} if not any(rest.values()):
            pass
        case [int(height), int(width)]:
            pass
        case int() if settings.get("default_to_square", True):
            height = width = size
        case _:
            height = width = 0
    if min(height, width) < 1:
        raise UserError(f"tfcourse implements only a fixed height and width, not size={size}.")
    return width, height


def _per_channel(settings: Settings, name: str) -> np.ndarray:
    value = settings.get(name)
    numbers = value if isinstance(value, list) else [0.5 if value is None else value] * 3
    if len(numbers) != 3 or not all(isinstance(each, int | float) for each in numbers):
        raise UserError(f"{name} should be one number or three, not {value!r}.")
    return np.array(numbers)


def class_names(model: NameOrPath) -> list[str]:
    """What each of a classifier's logits stands for."""
    names = Settings(read_json(Checkpoint(model).need("config.json"))).get("id2label", {})
    if not names:
        raise UserError(f"The config.json of {model} names no classes.")
    ids = [str(number) for number in range(len(names))]
    if set(ids) != set(names):
        raise UserError(f"In the config.json of {model}, id2label should count from 0 with no gap.")
    return [names[number] for number in ids]
