"""The ``csfm`` command. NumPy and the rest are imported only after the arguments are parsed."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from csfm._base import (
    BROKEN_PIPE_STATUS,
    INTERRUPTED_STATUS,
    TERMINATED_STATUS,
    Terminated,
    raising_on_termination,
)
from csfm.cli._arguments import UsageError, make_parser
from csfm.cli._messages import MISTAKES, describe, say


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    # Arrow's own allocator keeps tens of megabytes that were freed, against the memory limit.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    try:
        arguments = make_parser().parse_args(argv)
        with raising_on_termination():
            from csfm.persistence import as_private_as

            with as_private_as(vars(arguments).get(name) for name in ("file", "labels")):
                status: int = import_module(f"csfm.cli._{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE_STATUS
    except Terminated:
        say("terminated")
        return TERMINATED_STATUS
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED_STATUS
    except Exception as error:
        if sys.flags.dev_mode and not isinstance(error, MISTAKES):
            raise
        say(f"error: {describe(error)}")
        return 2 if isinstance(error, UsageError) else 1
    return status
