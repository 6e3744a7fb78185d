"""``csfm certify``."""

from argparse import Namespace

from csfm.certificates import certify
from csfm.cli import _reports as reports
from csfm.cli._budget import room_for_rows, small_batches, within_the_rest
from csfm.cli._fit import read_training_file
from csfm.cli._messages import saying_warnings
from csfm.cli._methods import apply_resources, check_resources, choose_estimator
from csfm.cli._models import FileModel
from csfm.cli._outputs import check_distinct, check_writable


def run(arguments: Namespace) -> int:
    check_distinct([arguments.file, arguments.labels], [arguments.save])
    check_writable(None, arguments.save)
    check_resources(arguments)
    with saying_warnings() as said, small_batches(arguments):
        data = read_training_file(arguments, room_for_rows(arguments))
        estimator = choose_estimator(arguments, data)
        apply_resources(estimator, arguments)
        X, y, seed = data.X, data.labels.y, arguments.seed
        certificate = within_the_rest(
            arguments,
            data.held_bytes,
            lambda: certify(estimator, X, y, arguments.delta, random_state=seed),
        )
    if arguments.save:
        FileModel.of(certificate.estimator, data).save(arguments.save)
    report = {
        **reports.describe_data(arguments, data),
        "statement": str(certificate),
        "bound": certificate.bound,
        "delta": certificate.delta,
        "beats_guessing": certificate.beats_guessing,
        "held_out": len(certificate.held_out_rows),
        "held_out_error": certificate.held_out_error,
        "warnings": said,
    }
    reports.show(report, reports.certificate_lines, as_json=arguments.json)
    return 0
