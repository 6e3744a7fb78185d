"""csfm for C, Cython and Numba. csfm.h, in this folder, states the functions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from csfm._base import check_choice, chosen_isa
from csfm._native.api import publish, trained_part
from csfm._native.runtime import Context

if TYPE_CHECKING:
    from csfm._base import Classifier

__all__ = ["CAPSULE", "Model", "function_address", "get_include", "to_estimator"]

CAPSULE, _ADDRESSES = publish(Context(1, 0, chosen_isa()))


def get_include() -> str:
    """Return the folder of csfm.h and csfm_api.pxd.

    Returns
    -------
    str
        To be added to a compiler's include path.
    """
    return str(Path(__file__).parent)


def function_address(name: str) -> int:
    """Return the address of one function of the table, for Numba or ctypes.

    Parameters
    ----------
    name : str
        Its field in the table of csfm.h, such as "predict_proba".

    Returns
    -------
    int
        The function pointer.
    """
    check_choice("name", name, _ADDRESSES)
    return _ADDRESSES[name]


def to_estimator(address: int, classes: ArrayLike | None = None) -> Any:
    """Copy a model that a fit of csfm.h has made into a fitted estimator, which can be saved.

    Parameters
    ----------
    address : int
        The ``csfm_model *``. It stays the caller's, to use and to pass to ``free_model``.
    classes : array-like of shape (n_classes,), optional
        The name of each code, distinct and in rising order. By default the codes themselves.

    Returns
    -------
    estimator
        The one that Python's ``fit`` gives for the same rows and settings.
    """
    from csfm import margin, sfm

    is_margin, trained = trained_part(address)
    return margin.from_native(trained, classes) if is_margin else sfm.from_native(address, classes)


class Model:
    """A fitted classifier as native code takes it. Fitting the classifier again does not change it.

    Parameters
    ----------
    classifier : fitted classifier
        An AutoClassifier that was fitted on dense or sparse numbers, a margin classifier, or an
        SFMClassifier on a GMMEnsemble, GMM, LDA or HMM.

    Attributes
    ----------
    address : int
        The ``const csfm_model *``, valid while this object lives.
    capsule : PyCapsule
        The same, as ``csfm_model_of`` reads it.
    """

    def __init__(self, classifier: "Classifier") -> None:
        from csfm.capi._handles import make_handle

        self._handle = make_handle(Context(1, 2**62, chosen_isa()), classifier)

    @property
    def address(self) -> int:
        return self._handle.address

    @property
    def capsule(self) -> object:
        return self._handle.capsule
