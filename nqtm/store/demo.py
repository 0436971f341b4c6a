"""The made-up sample of `nqtm run --demo`, which must never mix with a user's headlines."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from nqtm.errors import InputError
from nqtm.store.headlines import Store
from nqtm.workspace import Workspace


def demo_file() -> Path:
    """A CSV of made-up headlines, with the columns date and headline."""
    return Path(__file__).parent / "sample" / "made-up-headlines.csv"


NAME = "nqtm-demo"


def demo_source(workspace: Workspace, sources: Sequence[str], *, shared_registry: bool) -> str:
    sample = demo_file()
    if sources:
        raise InputError("`demo` brings its own headlines: give it or sources, not both.")
    others = Store(workspace).scan().filter(~pl.col("source").str.ends_with(sample.name))
    if workspace.settings().sources or not others.head(1).collect().is_empty():
        raise InputError(f"{workspace.root} is for your own headlines: give `demo` another `workspace`, or none.")
    if shared_registry:  # That registry may hold a real champion.
        workspace.save_settings(experiment=NAME, model_name=NAME)
        if workspace.settings().model_name != NAME:
            raise InputError("`demo` could take the place of a real champion: unset NQTM_MODEL_NAME.")
    return str(sample)
