import pytest

from nqtm.base.files import StageOutput
from nqtm.retraining.window import open_window, write_window
from nqtm.store.ingest import ingest
from nqtm.workspace import Workspace


@pytest.fixture(scope="session")
def window(news, tmp_path_factory):
    workspace, folder = Workspace(tmp_path_factory.mktemp("store")), tmp_path_factory.mktemp("window")
    ingest(workspace, [str(news["late"])])
    write_window(folder, workspace, 0, None)
    return open_window(StageOutput(folder, "window"))
