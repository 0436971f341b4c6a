import queue
import time

import pytest

from nqtm.deployments import watching
from nqtm.deployments.service import Endpoint, Service


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "LOOK_SECONDS", 0.05)
    monkeypatch.setattr(watching, "PATIENCE_SECONDS", 0.3)
    endpoint = Endpoint().claim("port")
    command = ["http.server", "--bind", endpoint.host, str(endpoint.port)]
    with Service("web server", command, {}, tmp_path / "log", endpoint.url) as service:
        service.wait_until_ready()
        yield service


def wait_for(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_our_own_server_is_started_again(server):
    first = server._process
    with watching.reviving(server):
        first.kill()
        wait_for(lambda: server._process is not first)
    assert server.running


def test_a_server_that_stays_away_is_given_up(server):
    told = queue.Queue()
    with watching.watching(server.health_url, told.put):
        wait_for(lambda: server.log.read_text().count("GET /health") > 10)
        assert told.empty()
        server.stop()
        assert "has stopped" in told.get(timeout=60)


def test_one_that_never_answered_us_is_left_to_prefects_client(server):
    server.stop()
    told = []
    with watching.watching(server.health_url, told.append):
        time.sleep(1)
    assert not told
