"""The built wheel, with only what it requires, outside the checkout and beside a user's own modules."""

import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import httpx
import pytest

pytestmark = pytest.mark.operations

ROOT = Path(__file__).parents[1]
FOLDERS = ["cli", "deployments", "evaluation", "flows", "tasks"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from an sdist, of a copy that has none of the Makefile's links."""
    source = tmp_path_factory.mktemp("source")

    def left_out(folder, names):
        return [name for name in names if Path(folder, name).is_symlink() or name == "__pycache__"]

    for name in ("nqtm", *FOLDERS):
        shutil.copytree(ROOT / name, source / name, ignore=left_out)
    for name in ("pyproject.toml", "prefect.yaml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True, capture_output=True)
    (built,) = (source / "dist").glob("*.whl")
    return built


def test_it_holds_every_file_under_one_name(wheel):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = {
        "nqtm/" + path.relative_to(ROOT).as_posix().removeprefix("nqtm/")
        for folder in ("nqtm", *FOLDERS)
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    assert packed == sources | {"nqtm/prefect.yaml"}


def test_the_demo_the_servers_and_the_deployment_work(wheel, environment_with, command_in, tmp_path):
    (metadata,) = (path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info"))
    required = [line for line in PathDistribution(metadata).requires if "extra ==" not in line]
    python = environment_with(required, tmp_path / "environment")
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel]
    subprocess.run(install, check=True, capture_output=True)

    (folder := tmp_path / "project").mkdir()
    for name in FOLDERS:
        (folder / f"{name}.py").write_text("raise SystemExit('a user has one of these too')")
    # On another address of the loopback, and with a password, as `nqtm up --host` would be used.
    env = {"NQTM_WORKSPACE": str(folder / "nqtm-demo"), "PREFECT_API_AUTH_STRING": "me:s3cr3t"}
    host = "127.0.0.2" if sys.platform == "linux" else "127.0.0.1"
    nqtm = command_in(folder, python=python, env=env)
    assert nqtm.json("run", "--demo")["status"] == "promoted"
    assert f"run pip install '{wheel}[baselines]'" in nqtm.refusal("sweep", "--models", "lda")

    with nqtm.up("--host", host) as (_, addresses):
        api, mlflow = addresses["prefect_api"], addresses["mlflow_ui"]
        assert httpx.URL(api).host == httpx.URL(mlflow).host == host
        assert httpx.post(f"{api}/flows/filter").status_code == httpx.codes.UNAUTHORIZED
        search = f"{mlflow}/ajax-api/2.0/mlflow/experiments/search"
        answers = [
            httpx.post(search, json={"max_results": 1}, headers={"Origin": o}) for o in (mlflow, "http://a.test")
        ]
        assert [answer.status_code for answer in answers] == [httpx.codes.OK, httpx.codes.FORBIDDEN]
        prefect = command_in(folder, python.name, python, env | {"PREFECT_API_URL": api})
        prefect("-m", "prefect", "deployment", "run", "nqtm/full-pipeline", "--param", "seed=1", "--watch")
    assert [entry["champion"] for entry in nqtm.json("versions")] == [False, True]
