"""Opening images, from files or from memory, as they look on a screen."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from csfm._base import Array, row_slices, warn
from csfm.encoders._values import as_cells, as_texts

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
EXTENSIONS = (
    *(".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".pgm", ".ppm"),
)
MAX_PIXELS, MAX_BYTES = 80_000_000, 500_000_000
# No encoder looks closer than this, and a batch of whole photographs would fill the memory.
LONGEST_SIDE = 1024
STRIP_PIXELS = 2**20  # A large image is converted and shrunk in strips, so that it is held once.
MAX_MEASURED_IMAGES = 200

# The levels that show as black and as white, in an image of more than 8 bits. Where one is
# infinite, each image's own extreme stands in. With none, the image's type decides.
Levels: TypeAlias = tuple[float, ...]
STRETCHED: Levels = (-np.inf, np.inf)

_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*")
_NO_DATA = (-9999, -32768)  # as maps mark it, or else by a huge number
_ORIENTATION = 0x112
# By EXIF's orientation, the name of the turn in Pillow that makes an image upright.
_TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
_TURNS |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}


@dataclass(frozen=True, eq=False)
class HeldImage:
    """A Pillow image, an array of pixels, or the bytes of an image file."""

    content: Any

    def __str__(self) -> str:
        return f"An image of the type {type(self.content).__name__}"

    @cached_property
    def digest(self) -> bytes:
        if isinstance(self.content, bytes):
            return hashlib.sha256(self.content).digest()
        with _opened(self) as image:
            if isinstance(image, np.ndarray):
                form: Any = image.shape, image.dtype
            else:
                form = image.size, image.mode, image.getpalette(), image.info
            return hashlib.sha256(repr(form).encode() + image.tobytes()).digest()


ImageSource: TypeAlias = str | HeldImage  # A string is a path.


def is_held_image(cell: Any) -> bool:
    content = _unwrap(cell)
    if isinstance(content, bytes):
        return content.startswith(_SIGNATURES) or content[8:12] in (b"WEBP", b"avif")
    return hasattr(content, "getbands") or (
        getattr(content, "ndim", 0) in (2, 3) and min(content.shape[-2], max(content.shape)) > 1
    )


def as_images(column: Any) -> list[ImageSource]:
    """Return each cell as an image or a path, and "" for a missing one."""
    cells = map(_unwrap, as_cells(column))
    return [HeldImage(cell) if is_held_image(cell) else as_texts([cell])[0] for cell in cells]


def digest_image(source: ImageSource) -> bytes:
    if isinstance(source, HeldImage):
        return source.digest
    with _open_file(source) as file:
        return hashlib.file_digest(file, "sha256").digest()


def check_image(path: Path) -> None:
    """Raise ValueError if the start of the file shows that it cannot be read."""
    with _opened(str(path)):
        pass


def open_image(
    source: ImageSource, longest_side: int = LONGEST_SIDE, levels: Levels = STRETCHED
) -> Any:
    """Return a Pillow image, upright, in RGB and on white. Raise ValueError if it is unreadable."""
    from PIL import Image

    with _opened(source) as stored:
        turn = None
        if not isinstance(stored, np.ndarray):
            if not (isinstance(source, HeldImage) and stored is source.content):
                stored.draft(None, (longest_side, longest_side))
            stored.load()  # A TIFF is turned here, and loses its tag.
            turn = _TURNS.get(stored.getexif().get(_ORIENTATION))
        if _is_deep(stored) and not (levels and np.isfinite(levels).all()):
            extremes = _find_extremes(stored)
            wanted = levels or _natural_levels(stored, *extremes)
            levels = tuple(np.where(np.isfinite(wanted), wanted, extremes))
        factor = max(1, max(_size(stored)) // (2 * longest_side))
        strips = [_as_rgb(strip, levels).reduce(factor) for strip in _strips(stored, factor)]
        image = Image.fromarray(np.vstack(strips)) if len(strips) > 1 else strips[0]
        image = image if turn is None else image.transpose(Image.Transpose[turn])
        image.thumbnail((longest_side, longest_side))
        return image


def find_levels(sources: Sequence[ImageSource]) -> Levels:
    """Return one scale of brightness for all these images, so that dark ones stay dark.

    Cameras of 12 bits, or decibels, use a small part of their type's range, which is then spread.
    """
    extremes, full_ranges = [], []
    filled = list(filter(None, sources))
    for source in filled[:: len(filled) // MAX_MEASURED_IMAGES + 1]:
        with suppress(ValueError), _opened(source) as image:
            if not _is_deep(image):
                return ()  # The others are to match these.
            extremes.append(_find_extremes(image))
            full_ranges.append(_natural_levels(image, *extremes[-1]))
    if not extremes:
        return ()
    low, high = np.min(extremes), np.max(extremes)
    black, white = np.min(full_ranges), np.max(full_ranges)
    if high == low or (low >= 0 and high - low > (white - black) / 2):
        return float(black), float(white)
    step = 2 ** np.floor(np.log2((high - low) / 8))  # Round levels outlast a few more images.
    return float(np.floor(low / step) * step), float(np.ceil(high / step) * step)


def each_readable(sources: Iterable[Any], read: Callable[[Any], Any]) -> dict[Any, Any]:
    """Return what ``read`` makes of each file or image, and name those on which it fails."""
    results = {}
    for source in sources:
        try:
            results[source] = read(source)
        except (OSError, ValueError) as error:
            warn(f"{source} cannot be read, and is left out: {str(error).rstrip('.')}.")
    return results


def _unwrap(cell: Any) -> Any:
    """Hugging Face's data sets hold an image as a dict of its bytes and its path."""
    is_wrapped = isinstance(cell, dict) and cell.keys() == {"bytes", "path"}
    return (cell["bytes"] or cell["path"]) if is_wrapped else cell


@contextmanager
def _opened(source: ImageSource) -> Iterator[Any]:
    """Yield a Pillow image, or an array whose axes are rows, columns and perhaps channels."""
    from PIL import Image, UnidentifiedImageError

    content = source.content if isinstance(source, HeldImage) else source
    try:
        if not isinstance(content, str | bytes):
            yield content if hasattr(content, "getbands") else _as_pixels(content)
            return
        # Given a name, Pillow maps a plain TIFF into memory, and scrambles one that is turned.
        file = io.BytesIO(content) if isinstance(content, bytes) else _open_file(content)
        with file, Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS // 10**6} million pixels")
            yield image
    except UnidentifiedImageError:
        raise ValueError("it is not an image of a known format") from None
    except MemoryError:
        raise
    except Exception as error:  # Each of Pillow's decoders has its own kinds.
        raise ValueError(str(error)) from None


def _open_file(name: str) -> io.BufferedReader:
    path = Path(name)
    if not path.is_file():
        raise ValueError("there is no such file")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it has over {MAX_BYTES // 10**6} MB")
    return path.open("rb")


def _as_pixels(content: Any) -> Array:
    pixels = np.asarray(content)
    if pixels.ndim == 3 and pixels.shape[0] <= 4 < pixels.shape[2]:  # as PyTorch has them
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.dtype.kind not in "biuf" or (pixels.ndim == 3 and pixels.shape[2] > 4):
        raise ValueError(f"it is {pixels.dtype} of the shape {pixels.shape}, and not pixels")
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def _size(image: Any) -> tuple[int, int]:
    return (image.shape[1], image.shape[0]) if isinstance(image, np.ndarray) else image.size


def _is_deep(image: Any) -> bool:
    return bool(image.dtype != np.uint8 if isinstance(image, np.ndarray) else image.mode[0] in "IF")


def _strips(image: Any, multiple: int = 1) -> Iterator[Any]:
    width, height = _size(image)
    for rows in row_slices(height, multiple * (STRIP_PIXELS // (multiple * width) + 1)):
        is_array = isinstance(image, np.ndarray)
        yield image[rows] if is_array else image.crop((0, rows.start, width, rows.stop))


def _read_levels(strip: Any) -> Array:
    levels = np.array(strip, np.float64)
    levels[np.isin(levels, _NO_DATA) | (np.abs(levels) > 1e30)] = np.nan
    return levels


def _find_extremes(image: Any) -> tuple[float, float]:
    strips = map(_read_levels, _strips(image))
    ends = [(np.fmin.reduce(levels, None), np.fmax.reduce(levels, None)) for levels in strips]
    low, high = np.nan_to_num([np.fmin.reduce(ends, None), np.fmax.reduce(ends, None)])
    return low, high


def _natural_levels(image: Any, low: float, high: float) -> Levels:
    """Floats and wide integers are mostly copies of fractions, or of 8 or 16 bits."""
    is_16_bits = image.dtype == np.uint16 if isinstance(image, np.ndarray) else ";16" in image.mode
    whites = (65_535,) if is_16_bits else (1, 255, 65_535, high)
    return min(low, 0), next(white for white in whites if white >= high)


def _as_rgb(strip: Any, levels: Levels) -> Any:
    from PIL import Image

    if _is_deep(strip):  # Pillow would clip 16 bits to 8, which leaves white.
        shares = np.nan_to_num((_read_levels(strip) - levels[0]) / (levels[1] - levels[0] or 1))
        strip = (255 * shares.clip(0, 1)).round().astype(np.uint8)
    image = Image.fromarray(strip) if isinstance(strip, np.ndarray) else strip
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")
