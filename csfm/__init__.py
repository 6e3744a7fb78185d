"""Classifiers from a few labels and many unlabeled rows."""

from importlib import import_module as _import_module

import lazy_loader as _lazy_loader

from csfm import _old_pickles

_old_pickles.install()

# The stub's names load on first use, because importing scikit-learn takes over a second.
_load, _, _names = _lazy_loader.attach_stub(__name__, __file__)
_MODULES = {"capi", "certificates", "distillation", "encoders", "evaluation", "labeling", "plot"}

__all__ = [name for name in _names if name not in _MODULES]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return _import_module("importlib.metadata").version("csfm")
    return _load(name)


def __dir__() -> list[str]:
    return [*_names, "__version__"]
