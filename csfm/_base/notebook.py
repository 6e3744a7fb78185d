"""What a notebook shows for an estimator."""

from html import escape
from typing import TYPE_CHECKING, Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

MAX_NAMED = 12


class Described(BaseEstimator):
    """Once it is fitted, it shows what the fit found above scikit-learn's diagram."""

    if TYPE_CHECKING:  # scikit-learn ships no types.

        def set_params(self, **params: Any) -> Self: ...

        def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def _describe_fit(self) -> list[str]:
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        try:
            check_is_fitted(self)
        except NotFittedError:
            return bundle
        if "text/html" in bundle:
            text = escape("\n".join(self._describe_fit()))
            bundle["text/html"] = f"<pre>{text}</pre>{bundle['text/html']}"
        return bundle


def list_some(items: list[str]) -> str:
    more = len(items) - MAX_NAMED
    listed = ", ".join(items[:MAX_NAMED])
    return f"{listed} and {more:,} more" if more > 0 else listed
