"""A file's rows as the page shows and exports them."""

from argparse import Namespace
from pathlib import Path

from csfm.cli._delivery import deliver
from csfm.cli._fit import settled_labels
from csfm.cli._models import FileModel
from csfm.cli._projects import Project, spell
from csfm.io._cells import as_text
from csfm.labeling import Labeler
from csfm.labeling._session import Cell

MAX_CELLS, MAX_CHARACTERS, LONGEST_CELL = 120, 20_000, 120


class FileDocument:
    spell = staticmethod(spell)

    def __init__(self, project: Project, out: Path) -> None:
        self._project, self._data, self._out = project, project.data, out
        self.name = project.arguments.file.absolute().name
        self._kinds = project.data.kinds
        # Prose and images are what a person judges, so they are never among those left off.
        names = project.data.source.names
        is_main = {p: self._kinds.get(names[p]) in ("prose", "image") for p in project.places}
        self._places = sorted(project.places, key=lambda p: not is_main[p])[:MAX_CELLS]
        self._n_left_off = len(project.places) - len(self._places)

    def place(self, row: int) -> str:
        return f"{self._data.source.unit} {self._data.rows.lines[row]:,}"

    def cells(self, row: int) -> list[Cell]:
        cells = [self._cell(row, place) for place in self._places]
        return cells + [Cell("", f"and {self._n_left_off:,} more", "cell")] * (self._n_left_off > 0)

    def summary(self, row: int) -> tuple[str, str | None]:
        """Return a line that stands for the row in a list, and the column of its image, if any."""
        first = self._cell(row, self._places[0])
        if first.kind == "image":
            return Path(first.value).name, first.name
        cells = [first] if first.kind == "text" else [self._cell(row, p) for p in self._places[:8]]
        return ", ".join(cell.value for cell in cells)[:LONGEST_CELL], None

    def image_path(self, row: int, name: str) -> str | None:
        if self._kinds.get(name) != "image" or row >= len(self._data.X):
            return None
        return str(self._data.X[name].iloc[row])

    def export(self, labeler: Labeler) -> Path:
        data = self._project.answered(labeler._answers)
        if len(data.labels.counts) < 2:
            raise ValueError("Label rows of two classes first. Your answers so far are saved.")
        model = FileModel(labeler.classifier_, data.layout, data.labels.are_integers)
        outputs = {"out": self._out, "final": True}
        deliver(
            Namespace(**vars(self._project.arguments) | outputs), data, model, *settled_labels(data)
        )
        return self._out

    def _cell(self, row: int, place: int) -> Cell:
        name = self._data.source.names[place]
        text = as_text(self._data.rows.columns[place][row : row + 1])[0].as_py() or ""
        if self._kinds.get(name) == "image":
            return Cell(name, text, "image")
        if len(text) > MAX_CHARACTERS:
            text = f"{text[:MAX_CHARACTERS]} [and {len(text) - MAX_CHARACTERS:,} more characters]"
        is_text = self._kinds.get(name) == "prose" or len(text) > LONGEST_CELL
        return Cell(name, text, "text" if is_text else "cell")
