"""A report that a manager or a reviewer can read: one HTML page, and the same as plain data."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

import csfm
from csfm.labeling._asking import Asking
from csfm.labeling._goals import Find, Finish
from csfm.labeling._result import Result, make_result
from csfm.labeling._shares import estimate_shares
from csfm.project import DATA, EARLIER, Ledger, classes_of

ASSUMPTIONS = [
    "People's answers are right, and those for random rows were given without seeing a guess.",
    "Rows with the same cells have the same class.",
    "The statement is about these rows, and not about rows that come later or are edited.",
    "The work was not started again, nor the confidence lowered, because of how a test came out.",
]
METHODS = {
    "finish": "People reviewed the rows that it doubted most, and labeled {drawn:,} others that "
    "were drawn at random with known probabilities. An anytime-valid test by betting (after "
    "Waudby-Smith and Ramdas, 2024) on those draws decided when to stop.",
    "find": "People read the rows in the order of its ranking, and {drawn:,} others that were "
    "drawn at random with known probabilities. An anytime-valid test by betting (after "
    "Waudby-Smith and Ramdas, 2024) on those draws decided when to stop.",
    "audit": "The classifier was then frozen and tested on {drawn:,} rows drawn at random without "
    "replacement. Its most confident labels were accepted under exact simultaneous limits.",
    "none": "Its labels for the other rows have not been tested.",
}


@dataclass(frozen=True)
class Report:
    """What ``Labeler.report`` returns.

    Parameters
    ----------
    statement : str
    is_done : bool
    goal : dict or None
        The arguments of ``Finish`` or ``Find``.
    assumptions : list of str
    rows : dict
        How many there are in ``all``, and how many are ``given``, ``accepted`` and ``to review``.
    confidence : float
        Of the intervals.
    classes : list of dict
        Each one's ``name``, ``description``, counts, share with its interval, and quality.
    authors : list of dict
        Each one's ``name``, ``answers``, and times of the ``first`` and the ``last``.
    agreement : dict
        The ``rows`` that two authors answered, on how many they ``agreed``, Cohen's ``kappa``, and
        the ``conflicts`` that are left.
    method : str
        A paragraph to cite.
    """

    statement: str
    is_done: bool
    goal: dict[str, Any] | None
    assumptions: list[str]
    rows: dict[str, int]
    confidence: float
    classes: list[dict[str, Any]]
    authors: list[dict[str, Any]]
    agreement: dict[str, Any]
    method: str

    def to_dict(self) -> dict[str, Any]:
        """Return the report as data that ``json.dumps`` takes.

        Returns
        -------
        dict
        """
        return asdict(self)

    def to_html(self, title: str = "Labeling report") -> str:
        """Return the report as one page, which loads nothing and runs no script.

        Parameters
        ----------
        title : str, optional

        Returns
        -------
        str
        """
        largest = max((row["high"] for row in self.classes), default=1) or 1
        shares = [
            [
                _name(row),
                _percent(row["share"]),
                _percent(row["low"]),
                _percent(row["high"]),
                _plot(row, largest),
            ]
            for row in self.classes
        ]
        quality = [
            [escape(str(row["name"])), f"{row['given']:,}", f"{row['guessed']:,}"]
            + [_percent(row[key]) for key in ("precision", "recall", "proved_recall")]
            for row in self.classes
        ]
        authors = [
            [escape(row["name"]), f"{row['answers']:,}", row["first"], row["last"]]
            for row in self.authors
        ]
        return Template(Path(__file__).with_name("report.html").read_text("utf-8")).substitute(
            title=escape(title),
            status="done" if self.is_done else "open",
            statement=escape(self.statement),
            counts="".join(f"<li><b>{n:,}</b> {name}</li>" for name, n in self.rows.items()),
            assumptions="".join(f"<li>{escape(text)}</li>" for text in self.assumptions),
            confidence=f"{100 * self.confidence:g}%",
            shares=_rows(shares),
            quality=_rows(quality),
            authors=_rows(authors),
            agreement=_describe_agreement(self.agreement),
            method=escape(self.method),
        )


def make_report(asking: Asking) -> Report:
    result, goal, project = make_result(asking), asking.goal, asking.project
    delta = goal.delta if goal else 0.05
    shares, history = estimate_shares(asking, delta), project.history()
    with project.reading() as ledger:
        descriptions, agreement = dict(ledger.classes), _measure_agreement(ledger)
        drawn = {row for each in ledger.rounds for row in each.rows}
        method = "none" if not drawn else "find" if isinstance(goal, Find) else "finish"
        if ledger.open_audit and not result.is_done:
            method, drawn = "audit", set(ledger.open_audit.audit.drawn.tolist())
    given, guessed = (
        _count_classes(result.labels[mask]) for mask in (result.is_given, ~result.is_given)
    )
    classes = [
        {"name": name, "description": descriptions.get(name, "")}
        | {"given": given[name], "guessed": guessed[name], "share": share, "low": low, "high": high}
        | _quality(result, name, share * len(result.labels), given[name], guessed[name])
        for name, (share, low, high) in zip(
            shares.index.tolist(), shares.to_numpy().tolist(), strict=True
        )
    ]
    times = history.groupby("author")["time"]
    n_given, n_accepted = int(result.is_given.sum()), int(result.is_accepted.sum())
    n_rows = len(result.labels)
    return Report(
        statement=result.statement,
        is_done=result.is_done,
        goal=vars(goal).copy() if isinstance(goal, Finish | Find) else None,
        assumptions=list(ASSUMPTIONS),
        rows={
            "all": n_rows,
            "given": n_given,
            "accepted": n_accepted,
            "to review": n_rows - n_given - n_accepted,
        },
        confidence=1 - delta,
        classes=sorted(classes, key=lambda row: -row["share"]),
        authors=[
            {
                "name": name,
                "answers": len(moments),
                "first": f"{moments.min():%Y-%m-%d %H:%M} UTC",
                "last": f"{moments.max():%Y-%m-%d %H:%M} UTC",
            }
            for name, moments in times
        ],
        agreement=agreement,
        method=f"The rows were labeled with csfm {csfm.__version__}, whose semi-supervised "
        f"classifier learned from the given labels. {METHODS[method].format(drawn=len(drawn))} "
        f"{result.statement}",
    )


def _count_classes(labels: Any) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for label, count in Counter(labels.tolist()).items():
        counts.update(dict.fromkeys(classes_of(label), count))
    return counts


def _quality(
    result: Result, name: Any, size: float, n_given: int, n_guessed: int
) -> dict[str, Any]:
    proved, recall = result.recalls.get(name, (None, None))
    precision = None
    if recall is not None and n_given + n_guessed:
        precision = float(
            np.clip(recall * size, n_given, n_given + n_guessed) / (n_given + n_guessed)
        )
    return {"precision": precision, "recall": recall, "proved_recall": proved}


def _measure_agreement(ledger: Ledger) -> dict[str, Any]:
    """Compare the first answers of a row's first two authors, unless one overruled the other."""
    pairs = []
    for answers in ledger.answers.values():
        firsts: dict[str, Any] = {}
        for answer in answers:
            if (
                answer.code >= 0
                and not answer.overrules
                and answer.event.author not in (DATA, EARLIER)
            ):
                firsts.setdefault(answer.event.author, ledger.labels[answer.code])
        if len(firsts) > 1:
            pairs.append([label for _, label in sorted(list(firsts.items())[:2])])
    n_agreed, kappa = sum(one == other for one, other in pairs), None
    if pairs:
        ones, others = (Counter(labels) for labels in zip(*pairs, strict=True))
        by_chance = sum(n * others[label] for label, n in ones.items()) / len(pairs) ** 2
        kappa = (n_agreed / len(pairs) - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return {
        "rows": len(pairs),
        "agreed": n_agreed,
        "kappa": kappa,
        "conflicts": ledger.count_conflicts(),
    }


def _describe_agreement(found: dict[str, Any]) -> str:
    if not found["rows"]:
        return "No row was answered by two authors, so their agreement is not known."
    kappa = "" if found["kappa"] is None else f" (Cohen's kappa {found['kappa']:.2f})"
    return (
        f"Two authors answered {found['rows']:,} rows, and agreed on {found['agreed']:,} of "
        f"them{kappa}. {found['conflicts']:,} conflicts are not settled."
    )


def _name(row: dict[str, Any]) -> str:
    return f"{escape(str(row['name']))}<small>{escape(row['description'])}</small>"


def _percent(share: float | None) -> str:
    return "\N{EN DASH}" if share is None else f"{share:.1%}"


def _plot(row: dict[str, Any], largest: float) -> str:
    share, low, high = (f"{2 + 96 * row[key] / largest:.2f}%" for key in ("share", "low", "high"))
    return (
        f'<svg aria-hidden="true"><line x1="{low}" x2="{high}" y1="8" y2="8"/>'
        f'<circle cx="{share}" cy="8" r="4"/></svg>'
    )


def _rows(rows: Iterable[list[str]]) -> str:
    cells = (
        f'<th scope="row" dir="auto">{name}</th><td>{"</td><td>".join(rest)}</td>'
        for name, *rest in rows
    )
    return "\n".join(f"<tr>{row}</tr>" for row in cells)
