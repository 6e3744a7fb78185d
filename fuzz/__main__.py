"""Run one target under atheris: ``python -m fuzz TARGET SECONDS``.

Its corpus, and any input that fails, are kept in build/fuzz/TARGET.
"""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

NAME, SECONDS = sys.argv[1:]
PARSERS = ["csfm.io", "csfm.datasets", "csfm.persistence", "csfm.labeling"]

if NAME == "native":  # The editable install would hide the sanitized build on the path.
    sys.meta_path = [finder for finder in sys.meta_path if "Mesonpy" not in type(finder).__name__]

with atheris.instrument_imports(include=["fuzz"] if NAME == "native" else PARSERS):
    from fuzz.targets import TARGETS


def main() -> None:
    target, results = TARGETS[NAME], Path("build", "fuzz", NAME)
    corpus = results / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = {
        "max_total_time": SECONDS,
        "max_len": 4096,
        "len_control": 0,
        "timeout": 120,
        "rss_limit_mb": 2000,
        "artifact_prefix": f"{results}/",
        "print_final_stats": 1,
    }
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as folder:
        words = [sys.argv[0], str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
        atheris.Setup(words, lambda data: target.check(data, Path(folder)))
        atheris.Fuzz()


main()
