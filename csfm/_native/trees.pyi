from csfm._base import Array, Codes
from csfm._native.runtime import Context

def grow(
    context: Context,
    table: Array,
    weights: Array,
    targets: Array,
    codes: Codes,
    growth: tuple[int, int, int, int, int],
    boosting: tuple[int, int, float] | None = None,
) -> tuple[Codes, Codes, Array, Array]: ...
