"""The made-up sample, which must never mix with a user's headlines."""

from collections.abc import Sequence

import polars as pl

from nqtm.errors import InputError
from nqtm.store.headlines import Store
from nqtm.text.demo import demo_file
from nqtm.tracking.database import remote_uri
from nqtm.workspace import Workspace

NAME = "nqtm-demo"


def demo_source(workspace: Workspace, sources: Sequence[str]) -> str:
    sample = demo_file()
    if sources:
        raise InputError("--demo brings its own headlines: give it or sources, not both.")
    others = Store(workspace).scan().filter(~pl.col("source").str.ends_with(sample.name))
    if workspace.settings().sources or not others.head(1).collect().is_empty():
        raise InputError(f"{workspace.root} is for your own headlines: give --demo another --workspace, or none.")
    if remote_uri():  # That registry may hold a real champion.
        workspace.save_settings(experiment=NAME, model_name=NAME)
        if workspace.settings().model_name != NAME:
            raise InputError("--demo could take the place of a real champion: unset NQTM_MODEL_NAME.")
    return str(sample)
