"""The MLflow store that a workspace embeds: creating it, upgrading it, and mending it after a move."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
from alembic.util import CommandError
from mlflow.store.db.utils import _get_latest_schema_revision, _initialize_tables, _upgrade_db
from sqlalchemy import URL, create_engine

from nqtm.errors import InputError
from nqtm.files import replacing
from nqtm.workspace import Workspace

# Where MLflow keeps absolute addresses of artifacts.
_LOCATIONS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
]


def remote_uri() -> str | None:
    """The tracking server that takes the place of the embedded store, if one is set."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database_file(workspace: Workspace) -> Path:
    return workspace.mlflow / "mlflow.db"


def artifact_root(workspace: Workspace) -> str:
    return workspace.artifacts.as_uri()


def embedded_uri(workspace: Workspace) -> str:
    return _uri(database_file(workspace))


def open_database(workspace: Workspace) -> str:
    """Make the embedded store ready for this MLflow and this place, and return its URI."""
    database = database_file(workspace)
    with workspace.lock("mlflow"):
        if not database.exists() or _revision(database) != _get_latest_schema_revision():
            _migrate(database)
        _relocate(database, artifact_root(workspace))
    return _uri(database)


def _uri(database: Path) -> str:
    return URL.create("sqlite", database=str(database)).render_as_string()


def _revision(database: Path) -> str:
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            return str(connection.execute("SELECT version_num FROM alembic_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        raise InputError(f"{database} cannot be read ({error}): restore it from a backup.") from None


def _migrate(database: Path) -> None:
    """Migrate a copy, since a migration that is cut short leaves a database broken for good."""
    with replacing(database) as draft:
        engine = create_engine(_uri(draft))
        try:
            if database.exists():
                for copy in (draft, database.with_suffix(f".{_revision(database)}.backup")):
                    with closing(sqlite3.connect(database)) as old, closing(sqlite3.connect(copy)) as new:
                        old.backup(new)
                _upgrade_db(engine)
            else:
                _initialize_tables(engine)
        except CommandError:
            raise InputError(f"{database} is from a newer MLflow than {mlflow.__version__}: upgrade MLflow.") from None
        finally:
            engine.dispose()


def _relocate(database: Path, root: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        # The table is ours, and lies in the database so that it changes in one transaction with the addresses.
        connection.execute("CREATE TABLE IF NOT EXISTS nqtm_artifact_root (uri TEXT)")
        (old,) = connection.execute("SELECT max(uri) FROM nqtm_artifact_root").fetchone()
        if old == root:
            return
        connection.execute("DELETE FROM nqtm_artifact_root")
        connection.execute("INSERT INTO nqtm_artifact_root VALUES (?)", [root])
        for table, column in _LOCATIONS if old else []:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                f" WHERE substr({column}, 1, length(:old)) = :old",
                {"old": old, "new": root},
            )
