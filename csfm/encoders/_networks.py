"""Finding, loading and running pretrained networks. Only this module imports their libraries."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from csfm._base.arrays import Array

Network = Callable[[list[Any]], Array]
# A long thin image is enlarged until its short side fits, which could take gigabytes.
MAX_ELONGATION = 8


def find_revision(name: str) -> str:
    """Return a digest of a folder's files, or the commit at which the hub has a model."""
    with _explaining_failure(name):
        if Path(name).is_dir():
            return _digest_folder(Path(name))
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
            return (_load_text if kind == "text" else _load_image)(name, settings)


def run_network(network: Network, items: list[Any], n_threads: int) -> Array:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        with torch.inference_mode():
            return network(items)
    finally:
        torch.set_num_threads(before)


def _load_text(name: str, settings: dict[str, Any]) -> Network:
    from sentence_transformers import SentenceTransformer

    return partial(SentenceTransformer(name, **settings).encode, show_progress_bar=False)


def _load_image(name: str, settings: dict[str, Any]) -> Network:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(name, **settings)
    model, loading = AutoModel.from_pretrained(name, output_loading_info=True, **settings)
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
        raise ValueError(f"The pretrained model {name} needs `pip install 'csfm[pretrained]'`.")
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
