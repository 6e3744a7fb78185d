"""Reading users' files and writing them back with predictions. Private to the command line."""

import lazy_loader

# The stub's names load on first use, so that the command can parse its flags without pyarrow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
