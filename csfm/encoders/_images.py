"""Opening image files as they look on a screen."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from csfm._base.warnings import warn

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
EXTENSIONS = (
    *(".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".pgm", ".ppm"),
)
MAX_PIXELS, MAX_BYTES = 80_000_000, 500_000_000
# No encoder looks closer than this, and a batch of whole photographs would fill the memory.
LONGEST_SIDE = 1024


def read_image_file(path: str) -> bytes:
    _check_file(Path(path))
    return Path(path).read_bytes()


def check_image(path: Path) -> None:
    """Raise ValueError if the start of the file shows that it cannot be read."""
    with _opened(path):
        pass


def open_image(path: str, longest_side: int = LONGEST_SIDE) -> Any:
    """Return a Pillow image, upright, in RGB and on white. Raise ValueError if it is unreadable."""
    from PIL import Image, ImageOps

    with _opened(Path(path)) as stored:
        stored.draft(None, (longest_side, longest_side))
        image = ImageOps.exif_transpose(stored)
        if image.mode[0] in "IF":  # Pillow would clip 16 bits to 8, which leaves white.
            levels = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
            image = Image.fromarray((255 * (levels / (levels.max() or 1))).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("RGB")
        image.thumbnail((longest_side, longest_side))
        return image


def each_readable(paths: Iterable[Any], read: Callable[[Any], Any]) -> dict[Any, Any]:
    """Return what ``read`` makes of each file, and name those on which it fails."""
    results = {}
    for path in paths:
        try:
            results[path] = read(path)
        except (OSError, ValueError) as error:
            warn(f"{path} cannot be read, and is left out: {str(error).rstrip('.')}.")
    return results


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    _check_file(path)
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS // 10**6} million pixels")
            yield image
    except UnidentifiedImageError:
        raise ValueError("it is not an image of a known format") from None
    except MemoryError:
        raise
    except Exception as error:  # Each of Pillow's decoders has its own kinds.
        raise ValueError(str(error)) from None


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise ValueError("there is no such file")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it has over {MAX_BYTES // 10**6} MB")
