"""Where labeling tools keep the labels in what they export, and what else there is no feature."""

from dataclasses import dataclass, field, replace
from typing import Any

from csfm._base import warn
from csfm.io._options import Options
from csfm.io._source import IDENTIFIER, Source

DATA, ANSWERS = "data", "annotations"  # the keys of a task of Label Studio
PRODIGY_CLASS = "answered_label"
FROM_LABELING = "written while labeling"
_PRODIGY_KEYS = {"answer", "accept", "label", "options", "config", "spans", "tokens", "priority"}
_PRODIGY_KEYS |= {"score", "meta.score", "meta.pattern"}
_STUDIO_COLUMNS = {"annotator", "annotation_id", "lead_time", "created_at", "updated_at"}
_STUDIO_TEMPLATES = {"sentiment", "choice", "label"}  # what its own templates call the labels


def is_task(record: dict[str, Any]) -> bool:
    """Whether a record is in Label Studio's full format."""
    has_answers = any(type(record.get(k)) is list for k in (ANSWERS, "completions", "predictions"))
    return has_answers and type(record.get(DATA)) is dict


def annotations_of(task: dict[str, Any]) -> list[dict[str, Any]]:
    return _objects(task.get(ANSWERS) or task.get("completions"))


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


@dataclass
class Export:
    """Turns a tool's records into plain rows. It must see all of them before its rows are final."""

    questions: dict[str, str] = field(default_factory=dict)  # Label Studio's from_name and to_name
    asked_labels: set[str] = field(default_factory=set)  # in Prodigy's questions of yes or no
    has_tasks: bool = False
    is_prodigy: bool = False
    n_disputed: int = 0

    def as_row(self, record: dict[str, Any]) -> dict[str, Any]:
        if is_task(record):
            self.has_tasks = True
            row = {"id": record["id"]} if "id" in record else {}
            return row | {DATA: record[DATA], ANSWERS: self._answers(record)}
        is_answered = record.get("answer") in ("accept", "reject", "ignore")
        if is_answered and not record.keys().isdisjoint(("_input_hash", "accept", "label")):
            self.is_prodigy = True
            return record | {PRODIGY_CLASS: self._prodigy_answer(record)}
        return record

    def describe(self, source: Source, options: Options) -> Source:
        """Say which of the table's columns holds the labels, and which are no features."""
        if self.is_prodigy:
            tools = [n for n in source.names if n[0] == "_" or {n, n.split(".")[0]} & _PRODIGY_KEYS]
            if len(self.asked_labels) > 1:
                warn("A rejected label does not tell a row's class, so such rows are unlabeled.")
            left_out = dict.fromkeys([*tools, PRODIGY_CLASS], FROM_LABELING)
            return replace(source, left_out=left_out, label_index=source.names.index(PRODIGY_CLASS))
        return self._describe_tasks(source, options) if self.has_tasks else source

    def _describe_tasks(self, source: Source, options: Options) -> Source:
        keys = source.header
        short = [key.partition(".")[2] or key for key in keys]
        answers = [index for index, key in enumerate(keys) if key.startswith(f"{ANSWERS}.")]
        # What was imported beside a question of the same name is an older answer to it.
        header = [
            key if short.count(name) > 1 and key.startswith(f"{DATA}.") else name
            for key, name in zip(keys, short, strict=True)
        ]
        source = replace(source, header=header, questions=self.questions)
        names = source.names
        if len(answers) > 1 and not (options.target or options.wanted_columns):
            listed = ", ".join(repr(names[index]) for index in answers)
            raise ValueError(f"The tasks have answers to {listed}. Name one with --target.")
        if self.n_disputed:
            warn(f"Annotators disagree on {self.n_disputed:,} tasks, which are read as unlabeled.")
        left_out = {names[i]: FROM_LABELING for i, n in enumerate(short) if n in self.questions}
        left_out |= {"id": IDENTIFIER} if "id" in keys else {}
        return replace(source, left_out=left_out, label_index=answers[0] if answers else None)

    def _answers(self, task: dict[str, Any]) -> dict[str, Any]:
        """Return the classes on which the task's annotators agree. Predictions are no answers."""
        annotations = [a for a in annotations_of(task) if not a.get("was_cancelled")]
        found: dict[str, set[tuple[str, ...]]] = {}
        for annotation in [a for a in annotations if a.get("ground_truth")][-1:] or annotations:
            for result in _objects(annotation.get("result")):
                if (classes := _classes_of(result)) is not None:
                    self.questions[name := str(result.get("from_name"))] = str(
                        result.get("to_name")
                    )
                    found.setdefault(name, set()).add(tuple(sorted(classes)))
        self.n_disputed += any(len(answers) > 1 for answers in found.values())
        agreed = {name: list(min(a)) if len(a) == 1 else None for name, a in found.items()}
        return {name: a[0] if a and len(a) == 1 else a for name, a in agreed.items()}

    def _prodigy_answer(self, record: dict[str, Any]) -> Any:
        label = record.get("accept", record.get("label"))
        if type(label) is list and len(label) == 1:
            label = label[0]
        if "accept" not in record and label is not None:
            self.asked_labels.add(str(label))
            if record["answer"] == "reject" and len(self.asked_labels) == 1:
                return f"not {label}"
        return label if record["answer"] == "accept" else None


def _classes_of(result: dict[str, Any]) -> list[str] | None:
    """Return None for a result that is about a part of the task, such as a span or a box."""
    value = result.get("value")
    if type(value) is not dict or not value.keys().isdisjoint(("start", "x", "points")):
        return None
    if "rating" in value:
        return [str(value["rating"])]
    chosen = value.get("choices", value.get("taxonomy"))
    if type(chosen) is not list:
        return None
    return [" > ".join(map(str, c)) if type(c) is list else str(c) for c in chosen]


def describe_flat_export(source: Source) -> Source:
    """Set aside what Label Studio adds to the rows of its CSV and its short JSON."""
    names = source.names
    if not {"annotator", "annotation_id"} <= set(names):
        return source
    left_out = dict.fromkeys(_STUDIO_COLUMNS.intersection(names), FROM_LABELING)
    likely = [index for index, name in enumerate(names) if name in _STUDIO_TEMPLATES]
    label_index = likely[0] if len(likely) == 1 else source.label_index
    return replace(source, left_out={**source.left_out, **left_out}, label_index=label_index)
