"""The commands, and their exit statuses. Each imports what it needs when it runs, so that `--help` is quick."""

import io
import sys

import typer

from nqtm.cli import (
    experiments,
    forget,
    gc,
    headlines,
    ingest,
    predict,
    reference,
    report,
    run,
    score,
    sources,
    status,
    topics,
    trends,
    up,
    versions,
)
from nqtm.cli.interrupts import keep_ctrl_c
from nqtm.cli.output import note, progress_bar
from nqtm.errors import InputError, ServiceError
from nqtm.progress import showing_progress
from nqtm.startup import collect_garbage_less

app = typer.Typer(
    help="Find out what a stream of short texts is about, and keep the answer current.",
    add_completion=False,
    pretty_exceptions_enable=False,
)


app.command()(run.run)
app.command()(topics.topics)
app.command()(predict.predict)
app.command()(trends.trends)
app.command()(report.report)
for keeping in (ingest.ingest, headlines.headlines, forget.forget):
    app.command(rich_help_panel="Headlines")(keeping)
app.add_typer(sources.app, name="sources", rich_help_panel="Headlines")
for edit in (topics.name, topics.merge, topics.hide):
    app.command(rich_help_panel="Edits")(edit)
for command in (up.schedule, run.backfill, versions.versions, versions.promote, versions.rollback):
    app.command(rich_help_panel="Retraining")(command)
for operation in (up.up, status.status, gc.gc):
    app.command(rich_help_panel="Operating")(operation)
for grid in (experiments.sweep, experiments.reproduce):
    app.command(rich_help_panel="Experiments")(grid)
app.command()(score.score)
app.add_typer(reference.app, name="reference")


def main() -> None:
    collect_garbage_less()
    keep_ctrl_c()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Headlines come in any script, and a pipe may not be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with showing_progress(progress_bar):
            sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except InputError as error:
        message, status = str(error), 2
    except typer.TyperException as error:
        message, status = f"{error.format_message()} Add --help to see the usage.", 2
    except typer.Abort:  # Ctrl-C or Ctrl-D at a question.
        message, status = "Stopped.", 130
    except (ServiceError, OSError) as error:
        message, status = str(error), 1
    note(f"nqtm: {message}", style="red")
    sys.exit(status)
