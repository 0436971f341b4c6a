"""Reaching the MLflow store that a workspace uses."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.utils.uri import get_uri_scheme
from sqlalchemy.exc import SQLAlchemyError

from nqtm.errors import InputError, ServiceError
from nqtm.settings import Settings
from nqtm.sources.urls import is_web, redact
from nqtm.tracking.database import artifact_root, database_file, embedded_uri, open_database, remote_uri
from nqtm.workspace import Workspace


@dataclass(frozen=True)
class Connection:
    client: MlflowClient
    workspace: Workspace
    experiment: str
    model_name: str
    direct: bool  # To a database, with no server that would choose where artifacts go.

    def experiment_id(self) -> str:
        """The experiment's id. It is created, or brought back from the bin, if need be."""
        experiment = self.client.get_experiment_by_name(self.experiment)
        if experiment is None:
            # An experiment keeps its location, and the default is relative to the current folder.
            location = artifact_root(self.workspace) if self.direct else None
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self.client.create_experiment(self.experiment, location, tags=kind)
        if experiment.lifecycle_stage != "active":
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)


def has_store(workspace: Workspace) -> bool:
    return remote_uri() is not None or database_file(workspace).exists()


@contextmanager
def connect(workspace: Workspace, settings: Settings, *, create: bool = False) -> Iterator[Connection]:
    """Talk to MLflow within the block, where its failures become a ServiceError. Only `create` makes a new store."""
    if not (create or has_store(workspace)):
        raise no_model(workspace)
    remote = remote_uri()
    uri = open_database(workspace) if remote in (None, embedded_uri(workspace)) else _without_password(str(remote))
    direct = get_uri_scheme(uri) in DATABASE_ENGINES
    try:
        with _as_default(uri), _without_tracebacks():
            yield Connection(MlflowClient(uri, uri), workspace, settings.experiment, settings.model_name, direct)
    except (MlflowException, SQLAlchemyError) as error:
        cause = str(error).replace(uri, redact(uri)).partition("\n")[0]
        raise ServiceError(f"MLflow at {redact(uri)} failed: {cause}") from None


def no_model(workspace: Workspace) -> InputError:
    return InputError(f"The workspace {workspace.root} has no model yet: train one with `nqtm run FILE`.")


def _without_password(uri: str) -> str:
    """Move a server's credentials to MLflow's own variables, since its errors repeat the address."""
    parts = urlsplit(uri)
    if not (is_web(uri) and parts.username):
        return uri
    os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username)
    os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password or "")
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


@contextmanager
def _as_default(uri: str) -> Iterator[None]:
    """Logging a model uses MLflow's global address, and setting that also sets MLFLOW_TRACKING_URI."""
    before = remote_uri()
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(before)  # type: ignore[arg-type]


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """MLflow logs the traceback of a database error, such as a full disk, and then raises the error too."""

    def keep(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("mlflow.store.db.utils")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)
