"""The real scheduler and worker, left alone with a local feed."""

import json
import re
import signal
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest
import yaml

from nqtm.deployments import servers
from nqtm.deployments.service import Endpoint
from nqtm.workspace.settings import Settings

pytestmark = pytest.mark.operations

ROOT = Path(__file__).parents[2]


@pytest.fixture
def site():
    """Serves `site.entries` as a feed, and keeps what is posted to it in `site.messages`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            items = "".join(
                f"<item><title>{escape(text)}</title><link>{server.url}/{number}</link>"
                f"<pubDate>{format_datetime(date)}</pubDate></item>"
                for number, date, text in server.entries
            )
            self.reply(f'<rss version="2.0"><channel><title>Made up</title>{items}</channel></rss>'.encode())

        def do_POST(self):
            server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.reply(b"ok")

        def reply(self, body):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.entries, server.messages = f"http://127.0.0.1:{server.server_port}", [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def eventually(check, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(1)
    return result


def logs(api):
    return [log["message"] for log in httpx.post(f"{api}/logs/filter", json={"sort": "TIMESTAMP_DESC"}).json()]


def test_two_scheduled_retrainings_take_in_new_headlines_and_keep_a_name(new_workspace, nqtm, call, site, news):
    table = pl.concat([pl.read_csv(news[part], try_parse_dates=True) for part in ("early", "late")])
    entries = [(number, date.astimezone(UTC), text) for number, (date, text) in enumerate(table.iter_rows())]
    site.entries = entries[:50]
    new_workspace.save_settings(topics=13, sources=[f"{site.url}/feed?token=s3cr3t-t0ken"])
    call("schedule", "--retrain", "* * * * * */30", "--poll", "off", "--webhook", f"{site.url}/hook/s3cr3t-h00k")

    with nqtm.up() as (process, addresses):
        api = addresses["prefect_api"]
        eventually(lambda: any(line.startswith("waiting: The window has 50 headlines") for line in logs(api)))
        site.entries = entries[50:2000]
        eventually(lambda: site.messages)
        (measles,) = call.json("topics", "--search", "measles outbreak")[:1]
        call("name", measles["id"], "Outbreak")
        site.entries = entries[2000:]
        eventually(lambda: len(site.messages) == 2)

        nqtm("schedule", "--retrain", "off", "--poll", "* * * * * */20")
        deployments = httpx.post(f"{api}/deployments/filter").json()
        assert {found["name"] for found in deployments if found["schedules"]} == {"poll", "gc"}
        # Not before, or a retraining that had already begun could take it in.
        busy = {"flow_runs": {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}}
        busy["flows"] = {"name": {"any_": ["nqtm"]}}
        eventually(lambda: not httpx.post(f"{api}/flow_runs/filter", json=busy).json())
        site.entries = [(len(entries), datetime.now(UTC) - timedelta(days=1), "One more headline")]
        eventually(lambda: "Added 1 headline." in logs(api))

        runs = httpx.post(f"{api}/flow_runs/filter", json={}).json()
        assert not {"FAILED", "CRASHED"} & {run["state_type"] for run in runs}
        assert "s3cr3t" not in json.dumps([runs, logs(api)])
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert all(left.status() == psutil.STATUS_ZOMBIE for left in psutil.wait_procs(family, timeout=10)[1])

    first, second = call.json("versions")
    assert second["champion"] and (first["metrics"]["headlines"], second["metrics"]["headlines"]) == (
        2000,
        len(entries),
    )
    (named,) = (topic for topic in call.json("topics") if topic["name"] == "Outbreak")
    assert named["id"] == measles["id"] and "measles" in " ".join(named["words"])
    assert re.search(rf"\n• .* \(new\): .*\n.*<{site.url}/\d+\|", site.messages[1])
    assert not any(b"s3cr3t" in log.read_bytes() for log in new_workspace.logs.iterdir())


@pytest.mark.slow
def test_prefects_own_commands_deploy_and_run_it(new_workspace, command_in, tmp_path, site):
    """The run fails, since the workspace is empty: that shows where it ran, and that the webhook hears of it."""
    new_workspace.save_settings(webhook=site.url)
    (tmp_path / "prefect.yaml").write_text((ROOT / "prefect.yaml").read_text().replace("*/15 * * * *", "0 0 1 1 *"))
    (tmp_path / "tasks.py").write_text("raise SystemExit('a user has one of these too')")
    prefect, endpoint = command_in(tmp_path, "prefect"), Endpoint().claim("port")
    env = {"PREFECT_API_URL": servers.api_url(endpoint), "PWD": str(tmp_path)}
    with servers.prefect_server(new_workspace, endpoint, temporary=True) as server:
        server.wait_until_ready()
        prefect("work-pool", "create", "nqtm", "--type", "process", env=env)
        prefect("deploy", "--all", env=env)
        prefect("deployment", "run", "nqtm/full-pipeline", env=env)
        prefect("worker", "start", "--pool", "nqtm", "--run-once", env=env)
    (message,) = site.messages
    assert message.startswith("A run of nqtm failed.") and "has no headlines" in message


def test_prefect_yaml_has_the_default_schedules():
    deployments = yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"]
    defaults = Settings()
    assert {deployment["name"]: deployment["schedules"] for deployment in deployments} == {
        "full-pipeline": [{"cron": defaults.retrain, "timezone": defaults.timezone}],
        "poll": [{"cron": defaults.poll, "timezone": defaults.timezone}],
        "gc": [{"cron": defaults.gc, "timezone": defaults.timezone}],
    }
