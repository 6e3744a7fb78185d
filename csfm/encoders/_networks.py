"""Finding, loading and running pretrained networks. Only this module imports their libraries."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from csfm._base import Array
from csfm.encoders._encoding import unit_rows
from csfm.encoders._words import cut_pieces

# From a list of images, or of texts with their `prefix` and `reads_whole`, to a row for each.
Network = Callable[..., Array]
# A long thin image is enlarged until its short side fits, which could take gigabytes.
MAX_ELONGATION = 8
MAX_SPECIAL_TOKENS = 8  # that a tokenizer adds to a text
MAX_ROUNDING = 1e-4  # between two runs' unit vectors


def find_revision(name: str) -> str:
    """Return a digest of a folder's files, or the commit at which the hub has a model."""
    if Path(name).is_dir():
        return _digest_folder(Path(name))
    with _explaining_failure(name):
        from huggingface_hub import hf_hub_download

        # Unlike a question to the hub, this also answers offline, from an earlier download.
        return Path(hf_hub_download(name, "config.json")).parent.name


@lru_cache(maxsize=4)
def load_network(kind: str, name: str, revision: str) -> Network:
    with _explaining_failure(name, revision):
        settings: dict[str, Any] = {"trust_remote_code": False}
        if not Path(name).is_absolute():
            settings["revision"] = revision
        elif not Path(name).is_dir():
            raise FileNotFoundError("the folder is missing")
        elif _digest_folder(Path(name)) != revision:
            raise ValueError("its files have changed since the fit")
        with _quietly():
            return _load_checked(kind, name, settings)


def run_network(network: Network, items: list[Any], n_threads: int) -> Array:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        with torch.inference_mode():
            return network(items)
    finally:
        torch.set_num_threads(before)


def _load_checked(kind: str, name: str, settings: dict[str, Any]) -> Network:
    """Refuse a network that chance has a say in: the loaders fill missing weights at random.

    Many checkpoints lack only a layer that is never used, so it is the output that is compared.
    """
    import torch
    from PIL import Image

    probe = ["Is this a test?" if kind == "text" else Image.radial_gradient("L").convert("RGB")]
    outputs = []
    with torch.random.fork_rng(devices=[]):
        for seed in range(2):
            network = None  # Frees the first.
            state = torch.default_generator.manual_seed(seed).get_state()
            network = (_load_text if kind == "text" else _load_image)(name, settings)
            outputs.append(unit_rows(run_network(network, probe, 1)))
            if torch.equal(state, torch.get_rng_state()):  # No random number was drawn.
                break
    if np.linalg.norm(outputs[0] - outputs[-1]) > MAX_ROUNDING:
        raise ValueError(
            "some of its weights are missing, and would be random. A model that needs code from "
            "its repository is like that, since such code is never run; pass it as a function"
        )
    assert network
    return network


def _load_text(name: str, settings: dict[str, Any]) -> Network:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, **settings)
    prompts = {task.lower(): prompt for task, prompt in model.prompts.items()}
    declared = prompts.get("classification") or model.prompts.get(model.default_prompt_name)

    def embed(texts: list[str], prefix: str = "", reads_whole: bool = True) -> Array:
        if not reads_whole:
            return np.asarray(model.encode([prefix + t for t in texts], show_progress_bar=False))
        prompt = declared or prefix
        pieces = [_cut_to_fit(model, prompt, text) for text in texts]
        joined = [piece for of_text in pieces for piece in of_text]
        vectors = model.encode(joined, prompt=prompt, show_progress_bar=False)
        lengths = np.array([[len(piece) + 1] for piece in joined])
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        means = np.add.reduceat(lengths * vectors, starts) / np.add.reduceat(lengths, starts)
        return np.asarray(means, np.float32)

    return embed


def _cut_to_fit(model: Any, prompt: str, text: str) -> list[str]:
    """Cut a text into pieces of like length, none of which has more tokens than the model reads."""
    limit = model.max_seq_length or np.inf
    if len((prompt + text).encode()) + MAX_SPECIAL_TOKENS <= limit or len(text) < 8:
        return [text]
    n_tokens = len(model.tokenizer(prompt + text, verbose=False)["input_ids"])
    if n_tokens <= limit:
        return [text]
    # The slack lets each cut fall between words, and leaves no stub at the end.
    length = int(1.1 * len(text) / np.ceil(1.2 * n_tokens / limit))
    return [
        part for piece in cut_pieces(text, length) for part in _cut_to_fit(model, prompt, piece)
    ]


def _load_image(name: str, settings: dict[str, Any]) -> Network:
    import torch
    from transformers import AutoModel

    # Under its short name, some versions of transformers would ask for torchvision.
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(name, **settings)
    model, loading = AutoModel.from_pretrained(name, output_loading_info=True, **settings)
    if hasattr(model.config, "mask_ratio"):  # A masked autoencoder would hide most patches.
        model.config.mask_ratio = 0.0
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    # CLIP and its kin hold a network for text beside the one for images.
    model = getattr(model, "vision_model", model).to(device).eval()
    # A classifier's checkpoint lacks the pooling layer, which is then filled at random.
    has_pooler = not any("pooler" in key for key in loading["missing_keys"])

    def embed(images: list[Any]) -> Array:
        pixels = processor(list(map(_squat, images)), return_tensors="pt")["pixel_values"]
        output = model(pixel_values=pixels.to(device, model.dtype))
        pooled = output.get("pooler_output") if has_pooler else None
        vectors = output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
        return vectors.float().cpu().numpy()  # type: ignore[no-any-return]

    return embed


def _squat(image: Any) -> Any:
    longest = MAX_ELONGATION * min(image.size)
    return image.resize([min(side, longest) for side in image.size])


def _digest_folder(folder: Path) -> str:
    total = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and "/." not in f"/{name}":
            with path.open("rb") as file:
                total.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:40]


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the bar and the table of weights that each loading prints. Downloads keep theirs."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


@contextmanager
def _explaining_failure(name: str, revision: str = "") -> Iterator[None]:
    if not find_spec("sentence_transformers"):
        raise ValueError(
            f"The pretrained model {name} needs the extra `pretrained`: "
            "pip install sentence-transformers."
        )
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # The hub's client and the loaders raise dozens of kinds.
        cause = " ".join(str(error).split()).rstrip(".")
        which = f"{name}, revision {revision:.12}," if revision else name
        raise ValueError(
            f"The pretrained model {which} cannot be loaded: {cause:.300}. A model is a folder, or "
            "a name on the Hugging Face hub, such as owner/model."
        ) from error
