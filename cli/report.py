"""`nqtm report`."""

from pathlib import Path
from typing import Annotated

import typer

from nqtm.cli.options import JsonOption, ModelVersionOption, WorkspaceOption
from nqtm.cli.output import print_json, say
from nqtm.cli.registry import open_registry
from nqtm.errors import InputError
from nqtm.files import writing_output
from nqtm.progress import progress


def report(
    output: Annotated[Path, typer.Option(help="The file to write.")] = Path("nqtm-report.html"),
    model_version: ModelVersionOption = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Write a report on the champion: one HTML file that works offline."""
    from nqtm.tracking.reporting import report_on

    path = output.expanduser().resolve()
    if path.is_dir():
        raise InputError(f"--output {output} is a folder: give a file's name, such as {output / 'report.html'}.")
    # A slip of the hand must not cost a file of headlines.
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output {output} exists and is no HTML file: give another name, such as report.html.")
    with open_registry(workspace) as registry, progress("Writing the report"):
        version = registry.get(model_version)
        page = report_on(registry, version).html()
    with writing_output(path) as draft:
        draft.write_text(page, encoding="utf-8", newline="")
    if json:
        print_json({"output": str(path), "version": version.number, "bytes": path.stat().st_size})
    else:
        say(f"The report on version {version.number} is at {path}.")
