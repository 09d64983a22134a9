"""A picture, from its file to a model's pixels."""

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
from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import read_json
from tfcourse.validation.settings import check_count

register_heif_opener()  # what iPhones save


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
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.has_transparency_data:
                white = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(white, picture.convert("RGBA"))
            return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except Image.DecompressionBombError:
        raise UserError(f"{path} has too many pixels: save a smaller copy.") from None
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError):
        raise unreadable(path, "picture", "JPEG, PNG, HEIC, AVIF, WebP, GIF and TIFF") from None


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow would clip deep greys to white, and round fractions down to black."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    values = np.nan_to_num(np.asarray(ImageOps.exif_transpose(picture), dtype=np.float32))
    whites = {"I": (255, 65535), "F": (1, 255, 65535)}.get(picture.mode, (65535,))
    white = next((level for level in whites if values.max() <= level), values.max())
    return Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))


def prepare_picture(picture: np.ndarray, model: NameOrPath) -> Tensor:
    """Resize and rescale a picture as a model's own settings say: (1, 3, side, side)."""
    if getattr(picture, "dtype", None) != np.uint8 or picture.shape[2:] != (3,):
        raise UserError(
            "A picture should be an array like read_picture's: (height, width, 3), uint8."
        )
    settings = Settings(read_json(Checkpoint(model).need("preprocessor_config.json")))
    settings.only("do_center_crop", False)
    size = settings.get("size") or 224
    size = size if isinstance(size, dict) else {"height": size, "width": size}
    if not {"height", "width"} <= set(size):
        raise UserError(f"tfcourse does not implement the setting size={size}.")
    image = Image.fromarray(picture)
    if settings.get("do_resize", True):
        image = image.resize((size["width"], size["height"]), settings.get("resample", 2))
    values = np.asarray(image, dtype=float)
    if settings.get("do_rescale", True):
        values = values * settings.get("rescale_factor", 1 / 255)
    if settings.get("do_normalize", True):
        mean, spread = (settings.values.get(name, 0.5) for name in ("image_mean", "image_std"))
        values = (values - mean) / spread
    return torch.tensor(values.transpose(2, 0, 1)[None], dtype=torch.float32).contiguous()


def class_names(model: NameOrPath) -> list[str]:
    """What each of a classifier's logits stands for."""
    names = read_json(Checkpoint(model).need("config.json")).get("id2label")
    if not names:
        raise UserError(f"The config.json of {model} names no classes.")
    return [names[number] for number in sorted(names, key=int)]
