"""One MLflow run for each pass of the pipeline."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from nqtm.markdown import encode
from nqtm.tracking.connection import Connection
from nqtm.tracking.packaging import log_model
from nqtm.tracking.provenance import PREFIX, Provenance

# A run is whole once it has the first, and its model is in the registry once it has the second.
LOGGED_MODEL = PREFIX + "logged_model"
VERSION = PREFIX + "version"
EMPTIED = PREFIX + "emptied"  # Its version and its files are gone.
_MODEL_NAME = PREFIX + "model_name"


@dataclass(frozen=True)
class RunContent:
    """All that a run shows."""

    name: str
    description: str
    settings: Mapping[str, object]
    data_fingerprint: str
    data_profile: Mapping[str, object]
    metrics: Mapping[str, float]
    curves: Sequence[tuple[str, int, float]]  # Name, epoch, value.
    topic_table: Mapping[str, Sequence[object]]
    documents: Mapping[str, str]  # By file name.
    tags: Mapping[str, str]


@dataclass(frozen=True)
class LoggedRun:
    id: str
    provenance: Provenance
    metrics: dict[str, float]
    scored_on: str
    logged_model: str  # Empty when the model was in the registry already.
    version: int | None


def log_run(connection: Connection, content: RunContent, provenance: Provenance, model: Path | None) -> LoggedRun:
    """Log a run, and `model` if there is one. What an earlier try left half-done is deleted, not added to."""
    client, experiment = connection.client, connection.experiment_id()
    for leftover in search(connection, f"tags.`{LOGGED_MODEL}` IS NULL"):
        remove_files(connection, leftover)
        client.delete_run(leftover.info.run_id)

    tags = {**content.tags, **provenance.tags(), _MODEL_NAME: connection.model_name}
    tags["mlflow.note.content"] = content.description
    run_id = client.create_run(experiment, tags=tags, run_name=content.name).info.run_id
    now = int(time.time() * 1000)
    settings = {**content.settings, "data_fingerprint": content.data_fingerprint}
    points = [*content.curves, *((name, 0, value) for name, value in content.metrics.items())]
    client.log_batch(
        run_id,
        metrics=[Metric(name, value, now, step) for name, step, value in points],
        params=[Param(name, str(value)) for name, value in settings.items()],
    )
    source, profile = json.dumps({"uri": "store"}), json.dumps(content.data_profile, default=str)
    dataset = Dataset("headlines", content.data_fingerprint, "local", source, profile=profile)
    client.log_inputs(run_id, [DatasetInput(dataset)])
    client.log_table(run_id, dict(content.topic_table), "topics.json")
    for name, text in content.documents.items():
        client.log_text(run_id, text, name)
    logged_model = log_model(run_id, model) if model else ""
    client.set_terminated(run_id)
    client.set_tag(run_id, LOGGED_MODEL, logged_model)
    return read_run(client.get_run(run_id))


def remove_files(connection: Connection, run: Run) -> None:
    """Remove a run's artifacts and its logged model for good. MLflow's own deleting only moves them to a bin."""
    client, run_id = connection.client, run.info.run_id
    for model in client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run_id}'"):
        get_artifact_repository(model.artifact_location).delete_artifacts()
        client.delete_logged_model(model.model_id)
    get_artifact_repository(run.info.artifact_uri).delete_artifacts()
    if run.info.lifecycle_stage == "active":
        verdict = encode(run.data.tags[f"{PREFIX}verdict"])
        client.set_tag(run_id, "mlflow.note.content", f"**{verdict}**\n\nIts model and its report have been removed.")
        client.set_tag(run_id, "mlflow.loggedArtifacts", "[]")
        client.set_tag(run_id, EMPTIED, "true")


def last_run(connection: Connection) -> LoggedRun | None:
    """The newest whole run for this model name."""
    runs = search(connection, f"tags.`{LOGGED_MODEL}` IS NOT NULL", limit=1)
    return read_run(runs[0]) if runs else None


def last_run_of(connection: Connection, version: int) -> LoggedRun | None:
    """The run that scored a version last, unless all of its runs have been deleted."""
    runs = search(connection, f"tags.`{VERSION}` = '{version}'", limit=1)
    return read_run(runs[0]) if runs else None


def read_run(run: Run) -> LoggedRun:
    tags = run.data.tags
    provenance = Provenance.from_tags(tags, f"MLflow run {run.info.run_id}")
    assert provenance is not None
    metrics = {name: value for name, value in run.data.metrics.items() if not name.startswith("epoch_")}
    version = int(tags[VERSION]) if VERSION in tags else None
    return LoggedRun(run.info.run_id, provenance, metrics, run.data.params["scored_on"], tags[LOGGED_MODEL], version)


def search(connection: Connection, condition: str, limit: int = 50_000, view: int = ViewType.ACTIVE_ONLY) -> list[Run]:
    """Runs for this model name, the newest first."""
    query = f"tags.`{_MODEL_NAME}` = '{connection.model_name}' AND {condition}"
    return connection.client.search_runs([connection.experiment_id()], query, view, limit)
