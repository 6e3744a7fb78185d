"""Which row is which, and the log of who answered what and when."""

from csfm.project._answers import Answers
from csfm.project._hashing import hash_cells
from csfm.project._identity import Changes, Table
from csfm.project._journal import import_journal, read_journal_header
from csfm.project._ledger import DATA, EARLIER, DrawRound, Label, Ledger, classes_of
from csfm.project._project import Project
from csfm.project._store import Event

__all__ = [
    "DATA",
    "EARLIER",
    "Answers",
    "Changes",
    "DrawRound",
    "Event",
    "Label",
    "Ledger",
    "Project",
    "Table",
    "classes_of",
    "hash_cells",
    "import_journal",
    "read_journal_header",
]
