import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

import csfm
from csfm import AutoClassifier, DataWarning, TableEncoder
from csfm.encoders import _images
from csfm.encoders._images import open_image

TRUTH = np.arange(40) % 2
Y = np.where(np.arange(40) < 6, TRUTH, -1)
HALVES = np.repeat([[0] * 16 + [255] * 16], 16, axis=0).astype(np.uint8)  # black, then white


def turned(extension):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    return Image.fromarray(np.rot90(HALVES)), extension, {"exif": exif}


def turned_with_a_mistyped_tag():
    tags = b"\x12\1\3\0\1\0\0\0\6\0\0\0" + b"\x1a\1\2\0\3\0\0\0" + b"72\0\0"
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4)
    return Image.fromarray(np.rot90(HALVES)), "jpg", {"exif": exif}


def as_png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: turned("jpg"),
        lambda: turned("tif"),
        turned_with_a_mistyped_tag,
        lambda: (Image.fromarray(HALVES / np.float32(9) - 40), "tif", {}),
        lambda: (Image.fromarray(HALVES).convert("CMYK"), "jpg", {}),
        lambda: (Image.fromarray(HALVES.astype(np.uint16) * 200 + 300), "png", {}),
        lambda: (Image.fromarray(np.dstack([0 * HALVES] * 3 + [255 - HALVES])), "png", {}),
        lambda: (Image.fromarray(HALVES // 255).convert("P"), "gif", {"transparency": 1}),
    ],
    ids=[
        "turned",
        "turned TIFF",
        "bad EXIF",
        "below 0",
        "CMYK",
        "16 bits",
        "transparent",
        "palette",
    ],
)
def test_an_image_is_read_as_it_looks(make, tmp_path):
    image, extension, settings = make()
    image.save(tmp_path / f"it.{extension}", **settings)
    found = np.asarray(open_image(str(tmp_path / f"it.{extension}")), float)
    np.testing.assert_allclose(found, np.dstack([HALVES] * 3), atol=8)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_strips_and_turns_agree_with_pillow(orientation, tmp_path, monkeypatch):
    monkeypatch.setattr(_images, "STRIP_PIXELS", 2000)
    image = Image.effect_mandelbrot((240, 168), (-2, -1, 1, 0.5), 30).convert("RGB")
    image.getexif()[0x0112] = orientation
    image.save(tmp_path / "it.png", exif=image.getexif())
    expected = ImageOps.exif_transpose(image)
    expected.thumbnail((30, 30))
    assert_allclose(np.asarray(open_image(str(tmp_path / "it.png"), 30), int), expected, atol=2)


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("uint16", 0, 65_535), ("uint16", 0, 1023), ("float32", -25, -5), ("float32", 290, 310)],
)
def test_deep_images_keep_their_brightness(dtype, black, white, tmp_path):
    shares = np.random.default_rng(0).uniform(0.5, 1, (40, 16, 16)) / (1 + 9 * TRUTH[:, None, None])
    paths = [tmp_path / f"{row}.tif" for row in range(40)]
    for path, levels in zip(paths, (black + shares * (white - black)).astype(dtype), strict=True):
        Image.fromarray(levels).save(path)
    csfm.save(AutoClassifier(random_state=0).fit(paths, Y), tmp_path / "model.csfm")
    model = csfm.load(tmp_path / "model.csfm")
    assert model.score(paths, TRUTH) == 1
    assert model.predict(paths[-1:]).tolist() == [1]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.array,
        lambda arrays: np.array(arrays) / 255,
        lambda arrays: np.stack([arrays] * 3, axis=-1),
        lambda arrays: np.stack([arrays] * 3, axis=1),
        lambda arrays: list(map(Image.fromarray, arrays)),
        lambda arrays: pd.DataFrame({"photo": list(map(Image.fromarray, arrays))}),
        lambda arrays: pd.DataFrame(
            {"photo": [{"bytes": as_png(a), "path": None} for a in arrays]}
        ),
    ],
    ids=["list", "stack", "floats", "RGB", "channels first", "Pillow", "column", "Hugging Face"],
)
def test_images_in_memory_are_read_as_their_files(convert, stripes):
    X = convert([np.asarray(Image.open(path)) for path in stripes])
    assert_allclose(*(TableEncoder().fit_transform(it) for it in (X, stripes)), atol=1e-5)
    assert AutoClassifier(random_state=0).fit(X, Y).score(X, TRUTH) == 1


def test_paths_in_a_list_or_a_column(stripes):
    frame = pd.DataFrame({"photo": list(map(str, stripes)), "site": ["a", "a", "b", "b"] * 10})
    for X in (stripes, frame):
        model = AutoClassifier(random_state=0).fit(X, Y)
        assert next(iter(model.column_kinds_.values())) == "image"
        assert model.score(X, TRUTH) == 1


def test_bad_images_are_named_and_the_rest_are_done(stripes, monkeypatch):
    monkeypatch.setattr(_images, "MAX_PIXELS", 5000)
    stripes[-1].write_text("not a picture")
    stripes[-2].write_bytes(stripes[-2].read_bytes()[:200])
    stripes[-3].unlink()
    Image.new("L", (100, 100)).save(stripes[-4])
    with pytest.warns(DataWarning) as caught:
        model = AutoClassifier(random_state=0).fit(stripes, Y)
    named = {str(warning.message).split()[0] for warning in caught}
    assert named == set(map(str, stripes[-4:]))
    assert (model.transduction_ == TRUTH)[:-4].all()


def test_a_function_is_given_the_paths(stripes):
    def spreads(paths):
        return [[np.asarray(Image.open(p)).std(axis).mean() for axis in (0, 1)] for p in paths]

    model = AutoClassifier(image_model=spreads, random_state=0).fit(stripes, Y)
    assert model.score(stripes, TRUTH) == 1
    assert all("spreads" in name for name in model.view_weights_)
