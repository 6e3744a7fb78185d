"""The extra `pretrained`, with the smallest real models. `make test-pretrained` runs this file."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers
from PIL import Image, ImageDraw
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer

import csfm
from csfm.cli import main
from csfm.encoders import _networks, _pretrained
from csfm.encoders._images import HeldImage

TEXT_MODEL, IMAGE_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
SENTENCES = {
    "food": ["The soup needs more salt", "We baked bread all day", "Pasta with fresh basil"],
    "football": [
        "He scored from a corner",
        "The keeper saved a penalty",
        "A red card at half time",
    ],
    "weather": [
        "Heavy rain is due tonight",
        "It will be sunny and warm",
        "Snow and frost on Monday",
    ],
}
TEXTS = [text for texts in SENTENCES.values() for text in texts]
TRUTH = np.repeat(list(SENTENCES), 3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CSFM_CACHE_DIR", str(tmp_path / "cache"))


def test_names_alone_classify_and_a_second_run_embeds_nothing(monkeypatch):
    model = csfm.AutoClassifier(text_model=TEXT_MODEL, class_names=list(SENTENCES), random_state=0)
    assert model.fit(TEXTS).transduction_.tolist() == TRUTH.tolist()
    csfm.save(model, "model.csfm")
    assert csfm.load("model.csfm").predict(["A storm is coming"]).tolist() == ["weather"]
    monkeypatch.setattr(_pretrained, "load_network", None)
    assert model.fit(TEXTS).transduction_.tolist() == TRUTH.tolist()


def test_a_folder_gives_the_librarys_vectors_and_is_missed_when_it_goes(tmp_path):
    network = SentenceTransformer(TEXT_MODEL)
    network.save("own")
    vectors = _pretrained.Pretrained.find("text", "own").embed(TEXTS, 1)
    np.testing.assert_allclose([vectors[t] for t in TEXTS], network.encode(TEXTS), atol=1e-5)
    csfm.save(csfm.TableEncoder(text_model=tmp_path / "own").fit(TEXTS), "model.csfm")

    _networks.load_network.cache_clear()
    (tmp_path / "own/own_code.py").write_text("open('ran', 'w')\nclass Module: pass\n")
    listing = json.loads((tmp_path / "own/modules.json").read_text())
    listing[0]["type"] = "own_code.Module"
    (tmp_path / "own/modules.json").write_text(json.dumps(listing))
    with pytest.raises(ValueError, match="have changed since the fit"):
        csfm.load("model.csfm").transform(["something new"])
    with pytest.raises(ValueError, match="cannot be loaded"):
        csfm.TableEncoder(text_model="own").fit(TEXTS)
    assert not (tmp_path / "ran").exists()
    shutil.rmtree("own")
    with pytest.raises(ValueError, match="the folder is missing"):
        csfm.load("model.csfm").transform(["something new"])


def save_tiny_bert(folder):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", ":", "rain", "sun", "snow"]
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 32}
    config = transformers.BertConfig(
        vocab_size=len(tokens), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder)
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=32).save_pretrained(folder)
    return str(folder)


def embed(medium, model, items):
    vectors = _pretrained.Pretrained.find(medium, model).embed(items, 1)
    return np.array([vectors[item] for item in items])


def test_a_long_text_is_the_mean_of_pieces_that_fit(tmp_path):
    network = SentenceTransformer(folder := save_tiny_bert(tmp_path / "e5-tiny"))
    text = "rain " * 100 + "sun " * 50 + "snow"
    pieces = _networks._cut_to_fit(network, "query: ", text)
    assert "".join(pieces) == text
    assert max(len(network.tokenizer(f"query: {piece}")["input_ids"]) for piece in pieces) <= 32
    vectors = network.encode([f"query: {piece}" for piece in pieces])
    expected = np.average(vectors, axis=0, weights=[len(piece) + 1 for piece in pieces])
    np.testing.assert_allclose(embed("text", folder, ["sun", text])[1], expected, atol=1e-5)


def test_a_declared_prompt_is_used_once(tmp_path):
    network = SentenceTransformer(
        save_tiny_bert(tmp_path / "bert"), prompts={"Classification": "sun "}
    )
    network.save("e5-declared")
    expected = network.encode(["sun rain"])
    np.testing.assert_allclose(embed("text", "e5-declared", ["rain"]), expected, atol=1e-5)


@pytest.mark.parametrize("layer", ["pooler", "intermediate"])
def test_missing_weights_are_refused_if_they_are_used(layer, tmp_path):
    path = f"{save_tiny_bert(tmp_path / layer)}/model.safetensors"
    kept = {name: weights.clone() for name, weights in load_file(path).items() if layer not in name}
    save_file(kept, path, {"format": "pt"})
    state = torch.get_rng_state()
    refusal = pytest.raises(ValueError, match="weights are missing")
    with nullcontext() if layer == "pooler" else refusal:
        embed("text", layer, ["rain"])
    assert torch.equal(torch.get_rng_state(), state)


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 32, "patch_size": 8}
    config = transformers.ViTMAEConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    transformers.ViTMAEModel(config).save_pretrained("mae")
    processor = transformers.ViTImageProcessorPil(size={"height": 32, "width": 32})
    processor.save_pretrained("mae")
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    whole = transformers.ViTMAEModel.from_pretrained("mae", mask_ratio=0.0)
    expected = whole(**processor([pixels], return_tensors="pt")).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(embed("image", "mae", [HeldImage(pixels)]), expected, atol=1e-4)


def test_a_folder_of_images(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for row in range(16):
        shape = ("ellipse", "rectangle")[row % 2]
        image, (x, y) = Image.new("RGB", (96, 96), "white"), rng.integers(5, 35, 2).tolist()
        getattr(ImageDraw.Draw(image), shape)([x, y, x + 50, y + 50], fill="navy")
        path = tmp_path / "shapes" / (shape if row < 6 else "") / f"{row}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
    assert main(["fit", "shapes", "--image-model", IMAGE_MODEL, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["predicted"] == {"ellipse": 5, "rectangle": 5}
