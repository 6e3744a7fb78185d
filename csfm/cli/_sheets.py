"""The small sheet of rows that ``csfm suggest`` writes, and the answers that come back in it."""

import csv
import hashlib
import io
import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from csfm._base.arrays import Indices
from csfm.cli._messages import blaming
from csfm.io._cells import as_text
from csfm.io._formulas import escaped, unescaped
from csfm.io._options import Options, extension_of, is_gzipped
from csfm.io._source import ArrowArray, join, text_column
from csfm.io.readers._formats import open_source
from csfm.io.writers._workbook import write_sheet
from csfm.persistence._atomic import replacing

KEY = "csfm_row"
DELIMITERS = {".csv": ",", ".tsv": "\t", ".xlsx": None}


def check_sheet_name(path: Path) -> None:
    if extension_of(path) not in DELIMITERS or is_gzipped(path):
        raise ValueError(f"--out names {path}, and a sheet must end in .csv, .tsv or .xlsx.")


@dataclass(frozen=True)
class AnswerSheet:
    """Its columns are a key, the data's own, and the label. It may be sorted or cut at will."""

    path: Path
    names: list[str]  # of the data's own columns
    label_name: str
    fingerprint: str

    def write(self, rows: Indices, columns: list[ArrowArray], delimiter: str | None) -> None:
        header = [KEY, *self.names, self.label_name]
        columns = [
            text_column(map(self._key, rows.tolist())),
            *columns,
            pa.nulls(len(rows), pa.large_string()),
        ]
        with replacing(self.path) as file:
            if extension_of(self.path) == ".xlsx":
                write_sheet(file, header, [columns])
                return
            is_local = delimiter == ";" and extension_of(self.path) == ".csv"
            text = io.StringIO()
            writer = csv.writer(
                text, delimiter=";" if is_local else DELIMITERS[extension_of(self.path)] or ","
            )
            for cells in [header, *zip(*(as_text(c).to_pylist() for c in columns), strict=True)]:
                writer.writerow(escaped(cell or "") for cell in cells)
            # Excel takes a file without the mark for its own code page.
            file.write(
                text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")
            )

    def read(self) -> dict[int, str]:
        """Return the answers by row. The file is about to be replaced, so it may hold no more."""
        with blaming(self.path):
            try:
                source = open_source(self.path, Options(header_row=1, wanted_columns=[KEY]))
                batch = join(list(source.batches))
            except ValueError as error:
                # The reader's advice names flags, which are for the data and not for the sheet.
                cause = re.split(r"[.;:,] [^.;]*--", str(error))[0].rstrip(".")
                raise ValueError(f"{cause}. Save the sheet as UTF-8, or move it away.") from None
            cells = {
                name: [unescaped(text or "").strip() for text in as_text(column).to_pylist()]
                for name, column in zip(source.names, batch.columns, strict=True)
            }
            if KEY not in cells or self.label_name not in cells:
                raise ValueError(
                    f"It lacks the column {KEY!r} or {self.label_name!r}, so it is not a sheet "
                    "from `csfm suggest`, and is left as it is. Choose another name with --out."
                )
            for name in cells.keys() - {KEY, self.label_name, *self.names}:
                if any(cells[name]):
                    raise ValueError(
                        f"Its column {name!r} would be lost. Answers go in {self.label_name!r}; "
                        "delete any other column that you added."
                    )
            answers: dict[int, str] = {}
            for place, key, label in zip(
                batch.lines, cells[KEY], cells[self.label_name], strict=True
            ):
                where = f"{source.unit.capitalize()} {place}"
                if label and answers.setdefault(self._row_of(key, where), label) != label:
                    raise ValueError(f"{where} gives {key} a second, different label.")
        return answers

    def _key(self, row: int) -> str:
        """The check digits tie it to these data, and the letter keeps it from becoming a date."""
        return f"r{row}-{hashlib.sha256(f'{self.fingerprint} {row}'.encode()).hexdigest()[:6]}"

    def _row_of(self, key: str, where: str) -> int:
        found = re.fullmatch(r"r([0-9]{1,18})-\w+", key)
        if not (found and key == self._key(int(found[1]))):
            raise ValueError(
                f"{where} has the key {key!r:.40}, which names no row of these data. It was "
                "edited, or the data have changed since the sheet was written."
            )
        return int(found[1])
