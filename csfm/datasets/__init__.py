"""From the cells of a file to X and y. Private to the command line."""

from csfm.datasets._columns import CATEGORY as CATEGORY
from csfm.datasets._columns import GUESS as GUESS
from csfm.datasets._columns import IN_SECONDS as IN_SECONDS
from csfm.datasets._columns import NUMBER as NUMBER
from csfm.datasets._columns import ROLES as ROLES
from csfm.datasets._columns import Feature as Feature
from csfm.datasets._columns import find_column as find_column
from csfm.datasets._dataset import Dataset as Dataset
from csfm.datasets._dataset import read_dataset as read_dataset
from csfm.datasets._layout import Layout as Layout
from csfm.datasets._layout import read_batches as read_batches
from csfm.datasets._layout import read_new_rows as read_new_rows
from csfm.datasets._reader import TableReader as TableReader
from csfm.datasets._target import MAX_FILLED as MAX_FILLED
from csfm.datasets._target import find_target as find_target
from csfm.datasets._target import is_target_guessed as is_target_guessed
