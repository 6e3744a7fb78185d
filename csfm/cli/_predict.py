"""``csfm predict``."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from tqdm import tqdm

from csfm.cli._arguments import options_of
from csfm.cli._budget import small_batches, within_the_rest
from csfm.cli._messages import blaming, saying_warnings
from csfm.cli._methods import apply_resources, check_resources
from csfm.cli._models import FileModel
from csfm.cli._outputs import check_distinct, check_writable
from csfm.cli._python_models import infer_layout
from csfm.datasets import Layout, TableReader, read_new_rows
from csfm.io import (
    Predictions,
    Style,
    batch_bytes,
    extension_of,
    format_of,
    open_source,
    write_delimited,
    write_file,
)
from csfm.persistence import replacing


def run(arguments: Namespace) -> int:
    check_distinct([arguments.model, arguments.file], [arguments.out])
    check_writable(arguments.out, None)
    with saying_warnings(), small_batches(arguments):
        model, reader, layout = open_rows(arguments)
        extension = extension_of(arguments.file)
        parts = _predictions(arguments, reader, layout, model)
        first = next(parts)  # It shows which decimal mark the file uses.
        style = Style(
            reader.source, extension, arguments.encoding, reader.decimal, model.has_integer_labels
        )
        style = replace(style, separator=model.separator, subject=layout.subject)
        if arguments.out:
            with replacing(arguments.out) as file:
                write_file(file, arguments.out, style, chain([first], parts))
        else:
            write_delimited(sys.stdout.buffer, extension, style, chain([first], parts))
    return 0


def open_rows(arguments: Namespace) -> tuple[FileModel, TableReader, Layout]:
    """Load the model, and open the file to be read as the model's rows were."""
    check_resources(arguments)
    model, options = FileModel.load(arguments.model), options_of(arguments)
    apply_resources(model.estimator, arguments)
    if layout := model.layout:
        wanted = [feature.column for feature in layout.features]
        missing = [*layout.missing, *options.missing]
        options = replace(options, missing=missing, wanted_columns=wanted)
    with blaming(arguments.file):
        source = open_source(arguments.file, options)
        is_svmlight = (options.format or format_of(arguments.file)) == "svmlight"
        layout = layout or infer_layout(model.estimator, source, counts_from_one=is_svmlight)
    return model, TableReader(source, options, layout.decimal), layout


def _predictions(
    arguments: Namespace, reader: TableReader, layout: Layout, model: FileModel
) -> Iterator[Predictions]:
    with blaming(arguments.file), tqdm(unit=" rows", disable=None, leave=False) as bar:
        for batch, X in read_new_rows(reader, layout):
            answers = within_the_rest(arguments, batch_bytes(), partial(model.predict, X))
            yield Predictions(batch.columns, *answers)
            bar.update(len(batch.lines))
