"""AutoClassifier's reading of a table, for any estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from csfm._base import (
    Array,
    Data,
    Described,
    Stored,
    Transformed,
    find_unlabeled,
    join_blocks,
    list_some,
    open_context,
    silenced,
)
from csfm.encoders._counts import CountEncoder
from csfm.encoders._encoding import count_rows, cut_blocks, take
from csfm.encoders._inputs import (
    allow_for_labeling,
    describe_columns,
    read_new_input,
    read_training_input,
)
from csfm.encoders._kinds import Kind
from csfm.encoders._mixed import MixedEncoder
from csfm.encoders._pretrained import Models
from csfm.encoders._sequences import SequenceEncoder

MAX_LEARNED_ROWS = 20_000
LARGEST_BLOCK = 2**27


class TableEncoder(TransformerMixin, Stored, Described):
    """Turn a table of numbers, categories, dates, prose, images and sequences into features.

    It decides what each column is, as ``AutoClassifier`` and the command do, and reads no class.
    Numbers, dates and durations are centred and scaled, and categories become flags. Prose becomes
    topics and images become edges and colours, unless a pretrained model is named. Sequences
    become k-mers.

    Parameters
    ----------
    column_kinds : dict, optional
        Overrules the choice for the columns that it names, or numbers if they have no names. The
        kinds are "number", "category", "date", "duration", "prose", "image", "sequence",
        "vector", "identifier" and "ignored". A list of strings is column 0.
    text_model, image_model : str, path, callable or a list of those, optional
        A pretrained model for the prose or the images: its name on the Hugging Face hub, its
        folder, or a function from a list of texts or images to an array with a row for each.
    both_strands : bool, default=False
        Take DNA and its reverse complement for the same.
    n_threads : int, optional
        By default ``OMP_NUM_THREADS``, or else the cores that this process may use.
    memory_limit : int or str, optional
        Bytes, or text such as "512MB", for the work beside the input and the output.

    Attributes
    ----------
    column_kinds_ : dict
        Each column's kind, or why it is left out: "identifier", "ignored", "empty", "constant",
        "unclear dates", "nested" or "labeled only".

    References
    ----------
    skrub's ``TableVectorizer``, https://skrub-data.org, is the model for this class.

    Examples
    --------
    >>> import pandas as pd
    >>> from csfm import TableEncoder
    >>> frame = pd.DataFrame({"town": ["Bern", "BERN", "Chur", "Chur"], "age": [31, 45, None, 52]})
    >>> encoder = TableEncoder().fit(frame)
    >>> encoder.column_kinds_
    {'town': 'category', 'age': 'number'}
    >>> sorted(encoder.get_feature_names_out())
    ['age', 'age is missing', 'town=bern', 'town=chur']
    """

    _stored_as = {"encoder": "_encoder", "output": "_sklearn_output_config"}

    def __init__(
        self,
        *,
        column_kinds: Mapping[Any, Kind] | None = None,
        text_model: Models = None,
        image_model: Models = None,
        both_strands: bool = False,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.column_kinds = column_kinds
        self.text_model = text_model
        self.image_model = image_model
        self.both_strands = both_strands
        self.n_threads = n_threads
        self.memory_limit = memory_limit

    def fit(self, X: Data, y: Any = None) -> Self:
        """Decide what the columns are, and learn their scales, categories and words.

        Parameters
        ----------
        X : data frame, array, sparse matrix, or list of texts, images or sequences
            A frame may be of pandas, Polars or Arrow.
        y : array-like of shape (n_rows,), optional
            Only which rows have a label is read, to leave out a column that only they fill.

        Returns
        -------
        TableEncoder
            This transformer.
        """
        self.__dict__.pop("_encoder", None)
        X, spec = read_training_input(self, X)
        if np.asarray(y).shape == (count_rows(X),):
            with silenced():  # The estimator that follows speaks of the labels.
                is_unlabeled = find_unlabeled(y, count_rows(X))[1]
            spec = allow_for_labeling(self, X, spec, ~is_unlabeled)
        rows = np.random.default_rng(0).permutation(count_rows(X))[:MAX_LEARNED_ROWS]
        with open_context(self) as context:
            nbytes = min(LARGEST_BLOCK, context.memory_limit // 4)
            self._encoder = spec.fit(context, X, rows, spec.footprint(X).row_bytes, nbytes)
        return self

    def transform(self, X: Data) -> Transformed:
        """Return the features of some rows.

        Parameters
        ----------
        X : data frame, array, sparse matrix or list
            Rows of the kind that the fit had.

        Returns
        -------
        ndarray or sparse matrix of float32
            It is sparse for counts and for a list of sequences.
        """
        check_is_fitted(self)
        encoder = self._encoder
        X = read_new_input(self, X, encoder)
        with open_context(self) as context:
            nbytes = min(LARGEST_BLOCK, context.memory_limit // 4)
            blocks = (take(X, block) for block in cut_blocks(encoder.row_bytes(X), nbytes))
            if isinstance(encoder, MixedEncoder):
                return join_blocks((encoder.summarise(context, b) for b in blocks), count_rows(X))
            joined = join_blocks((encoder.encode(context, b, 0) for b in blocks), count_rows(X))
        return joined if sp.issparse(joined) else np.ascontiguousarray(joined)

    def get_feature_names_out(self, input_features: Sequence[str] | Array | None = None) -> Array:
        """Return a name for each feature.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the columns, if the fit saw none.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        encoder = self._encoder
        if isinstance(encoder, SequenceEncoder):
            return np.array([f"kmer_{n}" for n in range(encoder.summary_width)], dtype=object)
        count = getattr(self, "n_features_in_", 1)
        names = list(getattr(self, "feature_names_in_", [f"x{index}" for index in range(count)]))
        if input_features is not None:
            if len(input_features) != count:
                raise ValueError(f"input_features should have length equal to {count}.")
            if hasattr(self, "feature_names_in_") and list(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            names = list(input_features)
        if isinstance(encoder, CountEncoder):
            return np.array([names[term] for term in encoder.terms] or ["nothing"], dtype=object)
        return np.array(encoder.name_outputs(names), dtype=object)

    @property
    def column_kinds_(self) -> dict[Any, str]:
        check_is_fitted(self)
        return describe_columns(self, self._encoder)

    def _describe_fit(self) -> list[str]:
        kinds = self.column_kinds_
        return [
            f"{kind}: {list_some([str(name) for name in kinds if kinds[name] == kind])}"
            for kind in dict.fromkeys(kinds.values())
        ]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_encoder")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
