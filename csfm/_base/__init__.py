"""What every estimator shares: labels, validation, memory plans, threads and progress."""

import lazy_loader

# The stub's names load on first use, so that the command can parse its flags without NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
