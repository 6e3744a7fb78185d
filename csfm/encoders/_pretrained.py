"""A pretrained model, or the user's function, that turns texts or images into vectors."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from tqdm.auto import tqdm

from csfm._base import Array, Stored, row_slices
from csfm.encoders._cache import EmbeddingCache, digest
from csfm.encoders._images import HeldImage, Levels, digest_image, each_readable, open_image
from csfm.encoders._networks import find_revision, load_network, run_network
from csfm.encoders._words import strip_markup

ModelSource: TypeAlias = str | os.PathLike[str] | Callable[[list[Any]], Any]
Models: TypeAlias = ModelSource | Sequence[ModelSource] | None
Medium: TypeAlias = Literal["text", "image"]

BATCH_SIZES = {"text": 256, "image": 16}
TEXT_MODELS = ("intfloat/e5-small-v2", "sentence-transformers/all-MiniLM-L6-v2")
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IMAGE_MODEL = "facebook/dinov2-small"
# Patterns of models' names, and the prefix that each one's card prescribes for classification.
PREFIXES = (
    (r"(?<![a-z0-9])e5[-_]\S*instruct", "Instruct: Classify the text\nQuery: "),
    (r"(?<![a-z0-9])e5(?![a-z0-9])", "query: "),
    (r"nomic[-_]embed[-_]text|modernbert[-_]embed", "classification: "),
)


def advise_on_prose(argument: str) -> str:
    return (
        f"A pretrained model would read the prose better: try {argument}{TEXT_MODELS[0]}, or "
        f"{MULTILINGUAL_MODEL} if it is not in English."
    )


def advise_on_images(argument: str) -> str:
    return f"A pretrained model would read the images far better: try {argument}{IMAGE_MODEL}."


def list_models(argument: str, models: Models) -> list[ModelSource]:
    listed: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
    if models is None:
        return []
    if not all(callable(m) or (isinstance(m, str | os.PathLike) and m != "") for m in listed):
        raise ValueError(
            f"{argument} must be a model's name, a folder, a function or a list of those; got "
            f"{models!r:.60}."
        )
    return listed


@dataclass(frozen=True)
class Pretrained(Stored):
    medium: Medium
    name: str  # on the hub, or an absolute path
    revision: str
    prefix: str  # which the model expects before each text
    function: Callable[[list[Any]], Any] | None = None
    levels: Levels = ()
    reads_whole: bool = True  # Models of format 2 read only a text's start, markup and all.

    @classmethod
    def find(cls, medium: Medium, model: ModelSource) -> Self:
        if callable(model):
            return cls(medium, getattr(model, "__name__", type(model).__name__), "", "", model)
        name = os.path.expanduser(model)
        if Path(name).is_dir():
            name = os.path.abspath(name)
        elif Path(name).is_absolute() or not isinstance(model, str):
            raise ValueError(f"The folder of the pretrained model, {name}, is missing.")
        return cls(
            medium, name, find_revision(name), _find_prefix(name) if medium == "text" else ""
        )

    @property
    def short_name(self) -> str:
        return Path(self.name).name

    def embed(self, items: Sequence[Any], n_threads: int) -> dict[Any, Array]:
        """Return the vector of each distinct text or image, unless it is empty or unreadable."""
        distinct = [item for item in dict.fromkeys(items) if item]
        if self.function:
            return dict(zip(distinct, self._call(self.function, distinct), strict=True))
        reading = self.prefix, self.levels, self.reads_whole
        cache = EmbeddingCache(self.medium, self.name, self.revision, *map(str, reading))
        keys = self._keys(distinct)
        vectors = cache.read(keys.values())
        absent = [item for item, key in keys.items() if key not in vectors]
        if self.medium == "text":
            absent.sort(key=len)  # Texts of like length need little padding.
        settings = {"disable": None, "leave": False, "delay": 1, "unit": f" {self.medium}s"}
        with tqdm(total=len(absent), desc=self.short_name, **settings) as bar:
            for batch in row_slices(len(absent), BATCH_SIZES[self.medium]):
                made = {keys[item]: v for item, v in self._run(absent[batch], n_threads).items()}
                cache.write(made)
                vectors |= made
                bar.update(batch.stop - batch.start)
        return {item: vectors[key] for item, key in keys.items() if key in vectors}

    def _keys(self, items: list[Any]) -> dict[Any, bytes]:
        if self.medium == "text":
            return {text: digest(_as_bytes(text)) for text in items}
        return each_readable(items, digest_image)

    def _run(self, items: list[Any], n_threads: int) -> dict[Any, Array]:
        if self.medium == "text":
            shown = strip_markup if self.reads_whole else str
            inputs = {text: shown(_as_bytes(text).decode()) for text in items}
        else:
            inputs = each_readable(items, partial(open_image, levels=self.levels))
        if not inputs:
            return {}
        network = load_network(self.medium, self.name, self.revision)
        if self.medium == "text":
            network = partial(network, prefix=self.prefix, reads_whole=self.reads_whole)
        return dict(zip(inputs, run_network(network, [*inputs.values()], n_threads), strict=True))

    def _call(self, function: Callable[[list[Any]], Any], items: list[Any]) -> Array:
        items = [item.content if isinstance(item, HeldImage) else item for item in items]
        vectors = np.asarray(function(items) if items else np.empty((0, 1)), dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(items) or not vectors.shape[1]:
            raise ValueError(
                f"{self.medium}_model must return one row of numbers for each item; for "
                f"{len(items):,} items it returned the shape {vectors.shape}."
            )
        if not np.isfinite(vectors).all():
            raise ValueError(f"{self.medium}_model returned NaN or infinity.")
        return vectors


def _find_prefix(name: str) -> str:
    """Return what a family expects before each text, though its settings do not say so."""
    path = Path(name)
    # A download lies in models--OWNER--NAME/snapshots/COMMIT.
    names = [path.parts[-3] if path.parent.name == "snapshots" else path.name]
    if path.is_absolute() and (card := path / "README.md").is_file():  # The folder may be renamed.
        title = r"^(?:- name:|#{1,2}) +(\S+)\s*$"
        names += re.findall(title, card.read_text("utf-8", "replace"), re.MULTILINE)[:1]
    found = (prefix for family, prefix in PREFIXES if re.search(family, " ".join(names).lower()))
    return next(found, "")


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="replace")  # Tokenizers refuse a lone surrogate.
