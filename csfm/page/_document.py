"""What the page needs from the user's data, which only the command knows how to read and write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from csfm._base import Indices


@dataclass(frozen=True)
class Cell:
    name: str
    value: str
    kind: Literal["field", "text", "image"]


class Document(Protocol):
    name: str
    warnings: list[str]  # all that the terminal has warned of so far

    def locate(self, row: int) -> str:
        """Say where the user finds a row, such as "line 12"."""

    def cells(self, row: int) -> list[Cell]:
        """Return the texts and images first."""

    def summary(self, row: int) -> tuple[str, str | None]:
        """Return a line that stands for the row in a list, and the column of its image, if any."""

    def image(self, row: int, column: str, longest_side: int) -> bytes:
        """Return a JPEG file."""

    def search(self, phrases: Sequence[str]) -> Indices:
        """Return the rows that hold every phrase, in any case."""

    def prose(self, row: int) -> str:
        """Return the texts in which the model reads words."""

    def edited(self, row: int, edits: Sequence[Callable[[str], str]]) -> Any:
        """Return a row of X for each edit, which is applied to the row's prose."""

    def spell(self, name: str) -> str:
        """Return the known class that a typed name means, or else the name, cleaned."""

    def download(self) -> tuple[str, bytes]:
        """Return the name and the contents of the labeled file."""

    def export(self) -> Path:
        """Write the labeled file, over no file but one that the user named for it."""
