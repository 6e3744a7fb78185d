"""The words that drive a guess: delete each from the text, and see how far the guess falls."""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from csfm._base import Floats
from csfm.page._document import Document

N_SAMPLED, MAX_TRIED, MAX_SHOWN = 500, 24, 8
MIN_SHARE_OF_LARGEST = 0.25

# Thai, Lao, Japanese and Chinese have no spaces, so two characters stand for a word. `\w` would
# cut the words of Indian scripts at each vowel sign.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = r"!-/:-@\[-`{-~\xa1-\xbf\u060c\u061f\u0964\u2010-\u206f\u3000-\u303f\uff01-\uff0f"
_LETTERS = rf"[^\s{_PUNCTUATION}{_UNSPACED}]+"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|{_LETTERS}(?:['\u2019]{_LETTERS})*")


class WordFinder:
    def __init__(self, document: Document, n_rows: int) -> None:
        self._document, self._n_rows = document, n_rows

    def find(self, row: int, alike: list[int], predict: Callable[[Any], Floats]) -> list[str]:
        """``alike`` are the labeled rows behind the guess; ``predict`` gives its probability."""
        # Each trial is a prediction, so a long text tries only rare words that those rows share.
        shared = Counter(word for other in alike for word in self._words(other))
        promise = {
            word: (shared[word] + 0.1) * math.log((N_SAMPLED + 1) / (self._row_counts[word] + 1))
            for word in self._words(row)
        }
        words = sorted(promise, key=promise.__getitem__, reverse=True)[:MAX_TRIED]
        if not words:
            return []
        edits = [partial(_delete, word) for word in ["", *words]]
        probabilities = predict(self._document.edited(row, edits)).clip(1e-9, 1 - 1e-9)
        log_odds = np.log(probabilities / (1 - probabilities))
        falls = log_odds[0] - log_odds[1:]
        threshold = max(MIN_SHARE_OF_LARGEST * falls.max(), 0)
        return [words[i] for i in np.argsort(-falls)[:MAX_SHOWN] if falls[i] > threshold]

    @cached_property
    def _row_counts(self) -> Counter[str]:
        rows = np.random.default_rng(0).permutation(self._n_rows)[:N_SAMPLED]
        return Counter(word for row in rows.tolist() for word in self._words(row))

    def _words(self, row: int) -> list[str]:
        return list(dict.fromkeys(map(str.lower, _WORD.findall(self._document.prose(row)))))


def _delete(word: str, text: str) -> str:
    return _WORD.sub(lambda found: "" if found[0].lower() == word else found[0], text)
