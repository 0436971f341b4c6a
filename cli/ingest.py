"""`nqtm ingest`."""

from typing import TYPE_CHECKING, Annotated

import typer

from nqtm.cli.options import (
    DateColumnOption,
    DateFormatOption,
    JsonOption,
    LabelColumnOption,
    TextColumnOption,
    WorkspaceOption,
)
from nqtm.cli.output import note, print_json, say
from nqtm.errors import InputError

if TYPE_CHECKING:
    from nqtm.sources.headlines import Reading
    from nqtm.store.results import Counts, IngestResult, SourceReport

SheetOption = Annotated[str | None, typer.Option(help="The sheet of a workbook. Default: find it.")]
EncodingOption = Annotated[str | None, typer.Option(help="A text file's encoding, such as cp1250. Default: find it.")]

_LISTED = 20


def ingest(
    sources: Annotated[
        list[str] | None, typer.Argument(help="Files, folders, globs and URLs. Default: the saved sources.")
    ] = None,
    text_column: TextColumnOption = None,
    date_column: DateColumnOption = None,
    label_column: LabelColumnOption = None,
    date_format: DateFormatOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
    restore: Annotated[bool, typer.Option("--restore", help="Take forgotten headlines in again.")] = False,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Add headlines to the store."""
    from nqtm.sources.options import ReadOptions
    from nqtm.store import ingest as ingesting
    from nqtm.workspace import Workspace

    found = Workspace.find(workspace)
    options = ReadOptions(text_column, date_column, label_column, date_format, sheet, encoding)
    saved = () if sources else found.settings().sources
    if not sources and not saved:
        raise InputError("There is nothing to ingest: name a file or a URL, or save one with `nqtm sources add`.")
    if not sources and options != ReadOptions():
        raise InputError("Column and date flags apply only to named sources: name the file that they are for.")
    result = ingesting.ingest(found, sources or (), options, saved, restore)
    for line in describe(result):
        (note if json else say)(line)
    if json:
        print_json(result.model_dump(mode="json"))
    if all(report.status == "failed" for report in result.sources):
        raise typer.Exit(1)


def describe(result: "IngestResult") -> list[str]:
    """An ingest in words. Of many sources, only those that need a look are listed."""
    reports = result.sources
    if len(reports) > _LISTED:
        reports = [report for report in reports if report.error or report.rejected or report.bad_dates]
        first = next((report for report in result.sources if report.status == "read"), None)
        reports = [first, *reports] if first and first not in reports else reports
    lines = [line for report in reports for line in _describe_source(report)]
    if len(result.sources) > 1:
        failures = f", of which {len(result.failures)} failed" if result.failures else ""
        lines.append(f"{len(result.sources):,} sources{failures}: {_describe_counts(result)}.")
    undo = f" This was ingest {result.ingest}." if result.ingest else ""
    return [*lines, f"The store holds {result.total:,} headline{'s' * (result.total != 1)}.{undo}"]


def _describe_counts(counts: "Counts") -> str:
    return (
        f"read {counts.read:,}, added {counts.added:,}, duplicates {counts.duplicates:,}, rejected {counts.rejected:,}"
    )


def _describe_source(report: "SourceReport") -> list[str]:
    if report.status == "unchanged":
        return [f"{report.source}: unchanged, so not read again."]
    if report.error:
        return [f"{report.status.capitalize()}: {report.trouble}"]
    details = [_describe_reading(reading) for reading in report.readings[:_LISTED]]
    if report.kept_flags:
        details.append("Read with the flags that it was given before.")
    if report.replaced:
        details.append(f"Replaced {report.replaced:,} headlines of an earlier reading.")
    if report.forgotten:
        details.append(f"{report.forgotten:,} forgotten headlines stay out; `nqtm ingest --restore` takes them in.")
    if report.date_troubles:
        troubles = (
            f"{trouble.rows:,} {trouble.reason} (such as {trouble.example!r})" for trouble in report.date_troubles
        )
        details.append(f"Dates not used, though their headlines are kept: {', '.join(troubles)}.")
    if report.rejections:
        troubles = (
            f"{trouble.reason} ({trouble.rows:,}, first at line {trouble.example})" for trouble in report.rejections
        )
        details.append(f"Rejected: {', '.join(troubles)}. See `nqtm headlines --rejected`.")
    return [f"{report.source}: {_describe_counts(report)}.", *(f"  {line}" for line in details)]


def _describe_reading(reading: "Reading") -> str:
    form = ", ".join(filter(None, (reading.part, reading.format, reading.encoding, *reading.notes)))
    if reading.is_feed:
        return f"{form}."
    roles = {
        "text": reading.text_column,
        "dates": reading.date_column,
        "links": reading.url_column,
        "labels": reading.label_column,
    }
    taken = ", ".join(f"{role} from {column!r}" for role, column in roles.items() if column)
    return f"{form}: {taken}{'' if reading.date_column else ', no dates'}."
