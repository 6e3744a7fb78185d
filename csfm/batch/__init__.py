"""Many independent fits, on one machine or on a cluster."""

from csfm.batch._checkpoint import Checkpoint
from csfm.batch._many import Batch, fit_many

__all__ = ["Batch", "Checkpoint", "fit_many"]
