"""``csfm classes``."""

from argparse import Namespace

from csfm.cli import _reports as reports
from csfm.cli._messages import saying_warnings
from csfm.cli._projects import FileProject


def run(arguments: Namespace) -> int:
    with saying_warnings() as said:
        is_changing = bool(arguments.add or arguments.rename or arguments.split)
        project = FileProject.open(arguments, writes=is_changing)
        labeler = project.labeler
        with labeler.project.changing():  # All of it happens, or none.
            if arguments.rename:
                labeler.rename(dict(_read_renaming(text, project) for text in arguments.rename))
            n_reopened = sum(len(labeler.reopen(project.spell(name))) for name in arguments.split)
            for text in arguments.add:
                name, _, description = text.partition("=")
                labeler.add_class(project.spell(name), description.strip() or None)
        answers, classes = labeler.project.answers(), labeler.classes
    counts = answers.counts(list(classes), answers.codes).tolist()
    report = {
        "classes": dict(zip(classes, counts, strict=True)),
        "descriptions": {name: text for name, text in classes.items() if text},
        "reopened": n_reopened,
        "warnings": said,
    }
    reports.show(report, reports.classes_lines, as_json=arguments.json)
    return 0


def _read_renaming(text: str, project: FileProject) -> tuple[str, str]:
    """A name may hold an equals sign, so the old one ends where it is a known class."""
    classes = project.labeler.classes
    for end in (index for index, letter in enumerate(text) if letter == "=" and index):
        if (old := project.spell(text[:end])) in classes:
            typed = " ".join(text[end + 1 :].split())
            # To change a name's case, or to go back to its former one, is a renaming too.
            return old, typed if (new := project.spell(typed)) == old else new
    raise ValueError(f"--rename takes OLD=NEW, where OLD is one of {list(classes)}; got {text!r}.")
