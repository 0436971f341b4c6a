"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

SourcesArgument = Annotated[
    list[str] | None, typer.Argument(help="Files, folders, globs and URLs to read, beside the saved sources.")
]
WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace", help="The folder that holds all state. Default: NQTM_WORKSPACE, else ./nqtm-workspace."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value, and all else on standard error.")]
TextColumnOption = Annotated[str | None, typer.Option(help="The column that holds the texts. Default: find it.")]
DateColumnOption = Annotated[str | None, typer.Option(help="The column that holds the dates. Default: find it.")]
LabelColumnOption = Annotated[str | None, typer.Option(help="A column of known classes, used only for scoring.")]
DateFormatOption = Annotated[
    str | None, typer.Option(help="How dates are written, such as %d/%m/%Y. Default: find it.")
]
ModelVersionOption = Annotated[int | None, typer.Option(help="A registered version. Default: the champion.")]
KeepVersionsOption = Annotated[int | None, typer.Option(help="How many of the newest versions gc keeps.")]
KeepDaysOption = Annotated[
    int | None, typer.Option(help="How long gc keeps a costly cache, such as a sweep's, that is not used.")
]

_MODEL = "Model (default: as in nqtm.toml, where a change is saved)"
TopicsOption = Annotated[str | None, typer.Option(help="How many topics, or auto.", rich_help_panel=_MODEL)]
PresetOption = Annotated[
    str | None, typer.Option(help="default, semantic, paper, qtm or vq-vae.", rich_help_panel=_MODEL)
]
SeedOption = Annotated[str | None, typer.Option(help="The seed of all random choices.", rich_help_panel=_MODEL)]
WindowDaysOption = Annotated[
    str | None,
    typer.Option(help="Train on this many days up to the newest headline; 0 for all.", rich_help_panel=_MODEL),
]
MinDfOption = Annotated[
    str | None, typer.Option(help="The fewest headlines that a word must occur in, or auto.", rich_help_panel=_MODEL)
]
StopWordsOption = Annotated[
    str | None, typer.Option(help="More words to ignore, apart by commas, or a file of them.", rich_help_panel=_MODEL)
]
LanguageOption = Annotated[
    str | None, typer.Option(help="Language codes such as en or de,fr, or auto.", rich_help_panel=_MODEL)
]
EmbeddingModelOption = Annotated[
    str | None, typer.Option(help="For semantic: an embedding model's name or folder.", rich_help_panel=_MODEL)
]
ReferenceOption = Annotated[
    str | None,
    typer.Option(help="A corpus or an index to score on; none for the training texts.", rich_help_panel=_MODEL),
]
DeviceOption = Annotated[str | None, typer.Option(help="Where to train: auto, cpu, cuda or cuda:N.")]
