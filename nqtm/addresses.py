"""Where a workspace's servers are found."""

from typing import Self

import psutil
from pydantic import BaseModel

from nqtm.workspace import Workspace

# Where `nqtm up` serves unless it is told otherwise. A link that is made while it is down leads there.
USUAL_PREFECT_UI = "http://127.0.0.1:4200"
USUAL_MLFLOW_UI = "http://127.0.0.1:5000"


class Addresses(BaseModel):
    """What `nqtm up` serves for a workspace."""

    prefect_api: str
    mlflow_ui: str
    workspace: str
    pid: int
    started: float

    @property
    def prefect_ui(self) -> str:
        return self.prefect_api.removesuffix("/api")

    @classmethod
    def of(cls, workspace: Workspace) -> Self | None:
        """None unless `nqtm up` runs now. The file also outlives a kill, and travels with a copy of the workspace."""
        try:
            found = cls.model_validate_json(workspace.addresses.read_bytes())
            process = psutil.Process(found.pid)
            alive = abs(process.create_time() - found.started) < 5 and process.status() != psutil.STATUS_ZOMBIE
        except (OSError, ValueError, psutil.Error):
            return None
        return found if alive and found.workspace == str(workspace.root) else None
