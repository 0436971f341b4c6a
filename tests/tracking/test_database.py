import logging
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config

from nqtm.errors import InputError, ServiceError
from nqtm.tracking import database
from nqtm.tracking.connection import connect
from nqtm.tracking.registry import Registry
from nqtm.workspace import Workspace


def test_a_first_migration_that_is_cut_short_leaves_no_database(tmp_path, monkeypatch):
    def interrupted(engine):
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE half (done INTEGER)")
        raise KeyboardInterrupt

    monkeypatch.setattr(database, "_initialize_tables", interrupted)
    with pytest.raises(KeyboardInterrupt):
        database.open_database(Workspace(tmp_path))
    assert not list((tmp_path / "mlflow").iterdir())


def test_an_older_database_is_backed_up_and_upgraded(new_workspace):
    file = database.database_file(new_workspace)
    latest = database._revision(file)
    command.downgrade(_get_alembic_config(database.embedded_uri(new_workspace)), "-1")
    older = database._revision(file)
    database.open_database(new_workspace)
    assert database._revision(file) == latest != older
    assert database._revision(file.with_suffix(f".{older}.backup")) == older


def test_a_newer_database_is_refused(new_workspace):
    with closing(sqlite3.connect(database.database_file(new_workspace))) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(InputError, match="newer MLflow"):
        database.open_database(new_workspace)


@pytest.mark.servers
def test_a_moved_workspace_finds_its_models(trained_workspace, tmp_path):
    moved = Workspace(trained_workspace.root.rename(tmp_path / "50% of [my] wörk #1?"))
    (moved.cache / "versions").rename(tmp_path / "versions")
    with connect(moved, moved.settings()) as connection:
        registry = Registry(connection)
        assert connection.client.get_model_version_download_uri("nqtm", "2").startswith(moved.root.as_uri())
        assert (registry.folder(registry.get()) / "topics.json").exists()


def test_a_failing_database_gives_one_message_and_no_traceback(new_workspace, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mlflow"), "handlers", [caplog.handler])
    with closing(sqlite3.connect(database.database_file(new_workspace))) as connection:
        connection.execute("ALTER TABLE registered_models DROP COLUMN description")
    with pytest.raises(ServiceError, match="no such column"), connect(new_workspace, new_workspace.settings()) as store:
        store.client.get_registered_model("nqtm")
    assert "Traceback" not in caplog.text
    assert not logging.getLogger("mlflow.store.db.utils").filters
