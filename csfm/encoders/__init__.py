"""Frames, texts, images, counts and sequences as features. It alone decides what a column means."""

from csfm.encoders._counts import CountEncoder as CountEncoder
from csfm.encoders._dates import DAY_FIRST as DAY_FIRST
from csfm.encoders._dates import ISO_8601 as ISO_8601
from csfm.encoders._dates import YEAR_FIRST as YEAR_FIRST
from csfm.encoders._dates import find_date_formats as find_date_formats
from csfm.encoders._encoding import MIN_SHARING_ROWS as MIN_SHARING_ROWS
from csfm.encoders._encoding import EncodedSizes as EncodedSizes
from csfm.encoders._encoding import EncodingKind as EncodingKind
from csfm.encoders._encoding import Size as Size
from csfm.encoders._encoding import are_equal as are_equal
from csfm.encoders._encoding import count_rows as count_rows
from csfm.encoders._encoding import cut_blocks as cut_blocks
from csfm.encoders._encoding import equal_rows as equal_rows
from csfm.encoders._encoding import take as take
from csfm.encoders._encoding import unit_rows as unit_rows
from csfm.encoders._images import EXTENSIONS as EXTENSIONS
from csfm.encoders._images import as_images as as_images
from csfm.encoders._images import check_image as check_image
from csfm.encoders._images import each_readable as each_readable
from csfm.encoders._images import open_image as open_image
from csfm.encoders._inputs import allow_for_labeling as allow_for_labeling
from csfm.encoders._inputs import describe_columns as describe_columns
from csfm.encoders._inputs import read_new_input as read_new_input
from csfm.encoders._inputs import read_training_input as read_training_input
from csfm.encoders._kinds import LEFT_OUT as LEFT_OUT
from csfm.encoders._kinds import Kind as Kind
from csfm.encoders._kinds import choose_kinds as choose_kinds
from csfm.encoders._mixed import MixedEncoder as MixedEncoder
from csfm.encoders._networks import find_revision as find_revision
from csfm.encoders._pretrained import Models as Models
from csfm.encoders._pretrained import Pretrained as Pretrained
from csfm.encoders._pretrained import advise_on_images as advise_on_images
from csfm.encoders._pretrained import advise_on_prose as advise_on_prose
from csfm.encoders._pretrained import list_models as list_models
from csfm.encoders._sequences import count_strands as count_strands
from csfm.encoders._spec import Encoder as Encoder
from csfm.encoders._spec import EncodingSpec as EncodingSpec
from csfm.encoders._tables import ENCODINGS as ENCODINGS
from csfm.encoders._tables import RANKS as RANKS
from csfm.encoders._tables import ColumnsEncoder as ColumnsEncoder
from csfm.encoders._tables import column_of as column_of
from csfm.encoders._tables import name_of as name_of
from csfm.encoders._transformer import TableEncoder
from csfm.encoders._values import as_numbers as as_numbers
from csfm.encoders._values import as_texts as as_texts
from csfm.encoders._values import as_times as as_times
from csfm.encoders._values import as_vector as as_vector

__all__ = ["TableEncoder"]
