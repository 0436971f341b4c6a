"""`nqtm predict`."""

from pathlib import Path
from typing import Annotated

import typer

from nqtm.cli.ingest import EncodingOption, SheetOption
from nqtm.cli.options import JsonOption, ModelVersionOption, TextColumnOption, WorkspaceOption
from nqtm.cli.output import note, print_json, print_table
from nqtm.cli.registry import open_registry


def predict(
    file: Annotated[str, typer.Argument(help="A file or a URL; - reads lines from standard input.")],
    output: Annotated[
        Path | None, typer.Option(help="Write the file's table with the topics added: .csv, .xlsx or .parquet.")
    ] = None,
    model_version: ModelVersionOption = None,
    text_column: TextColumnOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Give each row of a file its topic."""
    from nqtm.inference.edits import label
    from nqtm.inference.predictor import Predictor
    from nqtm.sources.export import check_output, write_table
    from nqtm.sources.options import ReadOptions
    from nqtm.sources.rows import read_rows
    from nqtm.topics.editing import read_edits

    if output:
        check_output(output)
    rows = read_rows(file, ReadOptions(text_column=text_column, sheet=sheet, encoding=encoding))
    with open_registry(workspace) as registry:
        version = registry.get(model_version)
        predictor, edits = Predictor.load(registry.folder(version)), read_edits(registry.connection.workspace)
    labels = label(predictor, edits, rows.texts)
    table = labels.select(rows.texts.alias("text"), "topic", "name", "confidence")
    columns = write_table(rows.table, labels, output) if output else []
    if json:
        print_json(table.to_dicts())
    elif not output:
        print_table(["Topic", "Name", "Confidence", "Text"], table.select("topic", "name", "confidence", "text").rows())
    written = f" Written to {output}, as {', '.join(columns)}." if output else ""
    note(f"Version {version.number} gave a topic to {labels['topic'].count():,} of {len(labels):,} rows.{written}")
