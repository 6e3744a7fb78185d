import numpy as np
import pytest
from PIL import Image

from csfm.encoders import _pretrained


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CSFM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def stripes(tmp_path):
    """Return the paths of 40 noisy pictures, whose stripes stand and lie in turn."""
    rng, paths = np.random.default_rng(0), []
    for row in range(40):
        wave = 128 + 80 * np.sin(np.arange(48) * rng.uniform(0.4, 0.8) + rng.uniform(0, 6))
        pixels = (wave + rng.normal(0, 10, (48, 48))).clip(0, 255).astype(np.uint8)
        paths.append(tmp_path / f"{row:02}.png")
        Image.fromarray(pixels.T if row % 2 else pixels).save(paths[-1])
    return paths


@pytest.fixture
def network(monkeypatch):
    """Replace the libraries by a network that counts letters. Return the texts that it is given."""
    seen = []

    def count_letters(texts, prefix, reads_whole):
        seen.extend(prefix + text for text in texts)
        return np.array([[text.count(c) for c in "abcdefghilnoprstuv"] for text in texts], "f")

    monkeypatch.setattr(_pretrained, "find_revision", lambda name: "abc123")
    monkeypatch.setattr(_pretrained, "load_network", lambda *identity: count_letters)
    monkeypatch.setattr(_pretrained, "run_network", lambda network, texts, _: network(texts))
    return seen
