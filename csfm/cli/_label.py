"""``csfm label``."""

import sys
import threading
import webbrowser
from argparse import Namespace

from csfm.cli._messages import saying_warnings
from csfm.cli._methods import check_resources
from csfm.cli._outputs import check_distinct, check_writable
from csfm.cli._projects import FileProject


def run(arguments: Namespace) -> int:
    try:
        from csfm.cli._documents import FileDocument
        from csfm.page import Session, listen, serve
    except ModuleNotFoundError as error:
        raise ValueError(
            f"The page needs {error.name}. Install csfm with its extra `label`, or use "
            "`csfm suggest`."
        ) from None

    def announce(address: str, one_time_address: str) -> None:
        print(f"Open {address}", flush=True)
        print(f"Each answer is saved in {project.path}. Ctrl-C stops.", flush=True)
        if not arguments.no_browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[one_time_address], daemon=True).start()

    check_distinct([arguments.file, arguments.labels], [arguments.out])
    check_writable(arguments.out, None)
    check_resources(arguments)
    with saying_warnings() as warnings, listen(arguments.port) as listener:
        project = FileProject.open(arguments)
        check_distinct(project.inputs, [arguments.out])
        session = Session(project.labeler, FileDocument(project, warnings))
        # A request needs the interpreter many times, and would wait 5 ms for a refit each time.
        sys.setswitchinterval(0.0005)
        serve(session, listener, announce)
    return 0
