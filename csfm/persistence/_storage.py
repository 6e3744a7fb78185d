"""save and load."""

import os
import stat
import zipfile
from functools import cache
from importlib.metadata import version
from typing import Any, BinaryIO, Literal, TypeAlias, TypeVar, overload

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from csfm._base import FORMAT_VERSION, Stored
from csfm.persistence import _archive as archive
from csfm.persistence._archive import ModelFileError
from csfm.persistence._atomic import replacing
from csfm.persistence._decoding import Deserializer
from csfm.persistence._encoding import Serializer
from csfm.persistence._schema import record_named, record_of

FilePath: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")


def save(model: BaseEstimator | Stored, path: FilePath, *, metadata: object = None) -> None:
    """Write a fitted csfm estimator to a file, as arrays and JSON.

    The file appears whole or not at all, and later versions of csfm will read it. Only its
    owner can read a new file, since it holds something of the data; a replaced one keeps its
    permissions.

    Parameters
    ----------
    model : fitted estimator or Labeler
        Any of csfm's own, or a ``Pipeline`` of those and ``StandardScaler``. An ``init``
        classifier from another library is left out.
    path : str or path
    metadata : JSON value, default=None
        Anything to keep with the model, such as a dict of notes. It may also hold tuples and
        arrays.

    Raises
    ------
    TypeError
        If the model is, or holds, an object that is not csfm's, such as a ``CustomModel``.

    Examples
    --------
    >>> import tempfile
    >>> import csfm
    >>> model = csfm.GMM(2, random_state=0).fit([[0.0], [0.2], [9.8], [10.0]] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.csfm", metadata={"unit": "cm"})
    ...     load(f"{folder}/model.csfm", return_metadata=True)
    (GMM(n_components=2, random_state=0), {'unit': 'cm'})
    """
    write_model(model, path, metadata, sync=True)


def write_model(model: Any, path: FilePath, metadata: Any, *, sync: bool) -> None:
    if not (isinstance(model, BaseEstimator) or _is_labeler(model)):
        raise TypeError(f"save takes a fitted csfm estimator, then a path; got {model!r:.60}.")
    encoder = Serializer()
    document = {
        "version": FORMAT_VERSION,
        "written_by": _writer(),
        "model": encoder.encode(model, "model"),
        "metadata": encoder.encode(metadata, "metadata"),
    }
    if not _is_labeler(model):
        check_is_fitted(model)
    # Python hands over rows, and nothing tells who may read the place that they came from.
    with replacing(path, sync=sync, default_mode=0o600) as file:
        archive.write_archive(file, document, encoder.arrays)


@overload
def load(path: FilePath, kind: None = None, *, return_metadata: Literal[False] = False) -> Any: ...
@overload
def load(
    path: FilePath, kind: None = None, *, return_metadata: Literal[True]
) -> tuple[Any, Any]: ...
@overload
def load(path: FilePath, kind: type[T], *, return_metadata: Literal[False] = False) -> T: ...
@overload
def load(path: FilePath, kind: type[T], *, return_metadata: Literal[True]) -> tuple[T, Any]: ...
def load(path: FilePath, kind: type[Any] | None = None, *, return_metadata: bool = False) -> Any:
    """Read a model that ``save`` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path
    kind : class, optional
        What the file must hold, such as ``csfm.AutoClassifier``. Editors and type checkers then
        know the type of the result.
    return_metadata : bool, default=False
        Return the pair (model, metadata).

    Returns
    -------
    estimator, Pipeline or Labeler
        The model, or the pair if ``return_metadata`` is set.

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a csfm model of that kind, or is of a newer format.
    """
    path = os.fspath(path)
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ModelFileError(f"{path} is not a csfm model file, but a folder, a pipe or a device.")
    with open(path, "rb") as file:
        try:
            model, metadata = _read(file, path)
        except (ModelFileError, MemoryError):
            raise
        # zipfile, json and NumPy raise a dozen types of error on bad bytes.
        except Exception as error:
            cause = " ".join(str(error).split()).rstrip(".") or "it ends too soon"
            raise ModelFileError(f"The model file {path} is damaged: {cause:.200}.") from error
    if kind is not None and not isinstance(model, kind):
        raise ModelFileError(f"{path} holds {type(model).__name__}, and not {kind.__name__}.")
    return (model, metadata) if return_metadata else model


def _read(file: BinaryIO, path: str) -> tuple[Any, Any]:
    if not zipfile.is_zipfile(file) or archive.DOCUMENT not in zipfile.ZipFile(file).namelist():
        file.seek(0)
        if archive.starts_like_archive(file):
            raise ValueError("its end is missing or altered")
        raise ModelFileError(f"{path} is not a csfm model file; those are written by csfm.save.")
    members = archive.open_archive(file)
    match archive.read_document(members):
        case {"version": int(number), "written_by": str(writer)} if number > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} was written by {writer!r:.40} in format {number}, and {_writer()} reads "
                f"formats up to {FORMAT_VERSION}. Upgrade csfm."
            )
        case {"version": int(number), "model": model, "metadata": metadata} if number >= 1:
            decoder = Deserializer(archive.read_arrays(members), number)
            model = decoder.decode(model)
            if isinstance(model, BaseEstimator):
                check_is_fitted(model)
            elif not _is_labeler(model):
                raise ValueError("it holds no estimator")
            return model, decoder.decode(metadata)
    raise ValueError(f"{archive.DOCUMENT} lacks its version, model or metadata")


def _is_labeler(model: Any) -> bool:
    return record_of(type(model)) is record_named("Labeler")


@cache
def _writer() -> str:
    return f"csfm {version('csfm')}"
