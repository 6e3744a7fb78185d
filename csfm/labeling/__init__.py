"""The labeling loop: which rows to ask for, when to stop, and what was proved."""

from csfm.labeling._exchange import SheetChangedError as SheetChangedError
from csfm.labeling._exchange import SheetExchange as SheetExchange
from csfm.labeling._goals import Find, Finish, Forecast
from csfm.labeling._labeler import Labeler
from csfm.labeling._progress import Progress
from csfm.labeling._report import Report
from csfm.labeling._result import Result
from csfm.labeling._sheets import check_sheet_name as check_sheet_name
from csfm.labeling._spelling import similar_class
from csfm.project import Changes
from csfm.stats import Acceptance

__all__ = [
    "Acceptance",
    "Changes",
    "Find",
    "Finish",
    "Forecast",
    "Labeler",
    "Progress",
    "Report",
    "Result",
    "similar_class",
]
