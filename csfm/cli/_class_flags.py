"""Reading --class-shares and --class-weights."""

import math
import re
from argparse import Namespace
from typing import Any

from csfm.io import label_key


def read_class_flags(arguments: Namespace, classes: list[str]) -> dict[str, Any]:
    """Return the classifier's arguments for the flags that were given."""
    settings: dict[str, Any] = {}
    if text := getattr(arguments, "class_shares", None):
        shares = settings["class_prior"] = _read_pairs("--class-shares", text, classes)
        if len(shares) < len(classes) or abs(sum(shares.values()) - 1) > 0.01:
            raise ValueError(f"--class-shares must name each of {classes}, and add up to 1.")
    if text := getattr(arguments, "class_weights", None):
        if arguments.method != "auto":
            raise ValueError("--class-weights needs --method auto.")
        is_balanced = text == "balanced"
        settings["class_weight"] = (
            text if is_balanced else _read_pairs("--class-weights", text, classes)
        )
    return settings


def _read_pairs(flag: str, text: str, classes: list[str]) -> dict[str, float]:
    """A class's name may hold commas and equals signs, so a pair ends only after a number."""
    by_key, pairs, rest = {label_key(name): name for name in classes}, {}, text
    while rest:
        found = re.match(r"(.+?)=\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(?:,|$)", rest)
        if not (found and 0 < float(found[2]) < math.inf):
            raise ValueError(
                f"{flag} must be like A=0.9,B=0.1, with numbers above 0; got {text!r}."
            )
        if (name := by_key.get(label_key(found[1].strip()))) is None:
            raise ValueError(f"{found[1]!r} in {flag} is not one of the classes {classes}.")
        if name in pairs:
            raise ValueError(f"{flag} names {name!r} twice.")
        pairs[name], rest = float(found[2]), rest[found.end() :]
    return pairs
