"""Generative models, each with its feature map, behind one protocol."""

from csfm.generative._custom import CustomModel
from csfm.generative._footprint import RowBytes as RowBytes
from csfm.generative._footprint import row_blocks as row_blocks
from csfm.generative._gmm import GMM
from csfm.generative._gmm_ensemble import GMMEnsemble
from csfm.generative._gmm_map import Mixture as Mixture
from csfm.generative._gmm_map import Scales as Scales
from csfm.generative._hmm import HMM
from csfm.generative._lda import LDA
from csfm.generative._partitions import Partitions as Partitions
from csfm.generative._partitions import Task as Task
from csfm.generative._partitions import delay as delay
from csfm.generative._partitions import on_rows as on_rows
from csfm.generative._protocol import GenerativeModel as GenerativeModel
from csfm.generative._protocol import MapChoice as MapChoice
from csfm.generative._protocol import Samples as Samples
from csfm.generative._protocol import Tilt as Tilt
from csfm.generative._protocol import TiltedStep as TiltedStep
from csfm.generative._protocol import copy_model as copy_model
from csfm.generative._protocol import is_frozen as is_frozen
from csfm.generative._sequences import Sequences as Sequences
from csfm.generative._sequences import read_sequences as read_sequences
from csfm.generative._standalone import MAX_DRAWS as MAX_DRAWS
from csfm.generative._standalone import StandaloneModel as StandaloneModel

__all__ = ["GMM", "HMM", "LDA", "CustomModel", "GMMEnsemble"]
