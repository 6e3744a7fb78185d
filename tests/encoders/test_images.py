import numpy as np
import pandas as pd
import pytest
from PIL import Image

from csfm import AutoClassifier, DataWarning
from csfm.encoders import _images
from csfm.encoders._images import open_image

TRUTH = np.arange(40) % 2
Y = np.where(np.arange(40) < 6, TRUTH, -1)
HALVES = np.repeat([[0] * 16 + [255] * 16], 16, axis=0).astype(np.uint8)  # black, then white


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    return Image.fromarray(np.rot90(HALVES)), "jpg", {"exif": exif}


@pytest.mark.parametrize(
    "make",
    [
        turned,
        lambda: (Image.fromarray(HALVES).convert("CMYK"), "jpg", {}),
        lambda: (Image.fromarray(HALVES.astype(np.uint16) * 200 + 300), "png", {}),
        lambda: (Image.fromarray(np.dstack([0 * HALVES] * 3 + [255 - HALVES])), "png", {}),
        lambda: (Image.fromarray(HALVES // 255).convert("P"), "gif", {"transparency": 1}),
    ],
    ids=["turned", "CMYK", "16 bits", "transparent", "palette"],
)
def test_an_image_is_read_as_it_looks(make, tmp_path):
    image, extension, settings = make()
    image.save(tmp_path / f"it.{extension}", **settings)
    found = np.asarray(open_image(str(tmp_path / f"it.{extension}")), float)
    np.testing.assert_allclose(found, np.dstack([HALVES] * 3), atol=8)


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
