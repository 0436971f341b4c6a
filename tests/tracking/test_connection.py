import logging
import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config

from nqtm.errors import InputError, ServiceError
from nqtm.tracking import connection as database
from nqtm.tracking.connection import connect
from nqtm.tracking.registry import Registry
from nqtm.workspace import Workspace
from nqtm.workspace.databases import note_check


def as_of_another_release(workspace):
    note_check(database.database_file(workspace), "another")


def test_a_migration_that_is_cut_short_leaves_the_database_as_it_was(new_workspace, monkeypatch):
    def interrupted(arguments, **options):
        with closing(sqlite3.connect(arguments[-1].removeprefix("sqlite:///"))) as connection:
            connection.execute("CREATE TABLE half (done INTEGER)")
        raise KeyboardInterrupt

    command.downgrade(_get_alembic_config(database.embedded_uri(new_workspace)), "-1")
    as_of_another_release(new_workspace)
    before = database.database_file(new_workspace).read_bytes()
    monkeypatch.setattr(database.subprocess, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        database.open_database(new_workspace)
    assert [file.read_bytes() for file in new_workspace.mlflow.iterdir()] == [before]


def test_an_older_database_is_backed_up_and_upgraded(new_workspace):
    file = database.database_file(new_workspace)
    latest = database._revision(file)
    command.downgrade(_get_alembic_config(database.embedded_uri(new_workspace)), "-1")
    as_of_another_release(new_workspace)
    older = database._revision(file)
    database.open_database(new_workspace)
    assert database._revision(file) == latest != older
    assert database._revision(file.with_suffix(f".{older}.backup")) == older


def test_a_newer_database_is_refused(new_workspace):
    with closing(sqlite3.connect(database.database_file(new_workspace))) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    as_of_another_release(new_workspace)
    with pytest.raises(InputError, match="newer MLflow"):
        database.open_database(new_workspace)


@pytest.mark.servers
def test_a_moved_workspace_finds_its_models(trained_workspace, tmp_path):
    moved = Workspace(trained_workspace.root.rename(tmp_path / "50% of [my] wörk #1?"))
    for copies in (moved.cache / "versions", moved.champion):
        shutil.rmtree(copies)
    with connect(moved, moved.settings()) as connection:
        registry = Registry(connection)
        assert connection.client.get_model_version_download_uri("nqtm", "2").startswith(moved.root.as_uri())
        assert (registry.fetch(registry.get()).folder / "topics.json").exists()


def test_a_failing_database_gives_one_message_and_no_traceback(new_workspace, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mlflow"), "handlers", [caplog.handler])
    with closing(sqlite3.connect(database.database_file(new_workspace))) as connection:
        connection.execute("ALTER TABLE registered_models DROP COLUMN description")
    with pytest.raises(ServiceError, match="no such column"), connect(new_workspace, new_workspace.settings()) as store:
        store.client.get_registered_model("nqtm")
    assert "Traceback" not in caplog.text
    assert not caplog.handler.filters
