from csfm._base import Array, Codes, Matrix
from csfm._native.runtime import Context

def compare(
    context: Context,
    comparison: str,
    queries: Array,
    points: Array,
    coefficients: Array | None = None,
) -> Array: ...
def multiply(context: Context, rows: Matrix, matrix: Array) -> Array: ...
def search_all(context: Context, points: Array, queries: Array, k: int) -> tuple[Codes, Array]: ...

class Index:
    @staticmethod
    def of_cells(points: Array, centres: Array, starts: Codes, effort: int) -> Index: ...
    @staticmethod
    def of_columns(
        points: Matrix, by_column: Matrix, squared_norms: Array, effort: int
    ) -> Index: ...
    def search(self, context: Context, queries: Matrix, k: int) -> tuple[Codes, Array]: ...
