"""Corpora behind a real HTTP server on loopback."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from nqtm import InputError
from nqtm.evaluation import build_reference
from nqtm.evaluation.reference import documents
from nqtm.sources import download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        server.starts.append(start)
        if "absent" in self.path:
            return self.send_error(404)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.body) - start))
        self.send_header("ETag", server.version())
        self.end_headers()
        self.wfile.write(server.body[start : server.stop(start)])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "STREAM_BACKOFF_SECONDS", (0, 0))
    monkeypatch.setattr(documents, "_BUFFER_BYTES", 1000)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.ranges, server.starts, server.stop, server.version = True, [], lambda start: None, lambda: "1"
        server.handle_error = lambda *arguments: None  # The reader hangs up whenever it seeks.
        server.url = f"http://127.0.0.1:{server.server_port}/corpus"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("form", ["text", "parquet", "dump"])
def test_a_url_gives_what_the_file_gives(tmp_path, small_pieces, server, oracles, multistream, is_toy, form, ranges):
    text, parquet = (oracles / "toy_reference.txt").read_text(), io.BytesIO()
    pl.DataFrame({"text": text.splitlines()}).write_parquet(parquet)
    server.body = {"text": text.encode(), "parquet": parquet.getvalue(), "dump": multistream}[form]
    server.ranges = ranges
    assert build_reference(server.url, tmp_path).name == "corpus"
    assert is_toy(tmp_path)


def test_broken_connections_are_made_again(tmp_path, small_pieces, server, multistream, is_toy):
    server.body, server.stop = multistream, lambda start: start + 7000
    build_reference(server.url, tmp_path)
    assert is_toy(tmp_path)


def test_a_second_run_asks_only_for_the_rest_of_a_dump(tmp_path, small_pieces, server, multistream):
    server.body = multistream[: multistream.rindex(b"BZh9")] * 5 + multistream
    (tmp_path / ".dump").write_bytes(server.body)
    server.stop = lambda start: len(server.body) * 9 // 10
    with pytest.raises(InputError, match=r"Cannot download .* run the same command again"):
        build_reference(server.url, tmp_path)
    server.starts, server.stop = [], lambda start: None
    result = build_reference(server.url, tmp_path)
    assert min(start for start in server.starts if start) > len(server.body) / 2
    assert result.reused_tokens < result.tokens == build_reference(tmp_path / ".dump", tmp_path / "local").tokens


def test_a_file_that_changes_meanwhile_is_refused(tmp_path, server, multistream):
    server.body, server.stop, server.version = multistream, lambda start: start + 7000, lambda: str(len(server.starts))
    with pytest.raises(InputError, match="changed while"):
        build_reference(server.url, tmp_path)


def test_tokens_are_neither_shown_nor_stored(tmp_path, server):
    server.body = b"some words"
    with pytest.raises(InputError, match="HTTP 404") as refusal:
        build_reference(f"{server.url}/absent?token=hush", tmp_path)
    assert "hush" not in str(refusal.value)
    build_reference(f"{server.url}?token=hush", tmp_path)
    assert not any(b"hush" in path.read_bytes() for path in tmp_path.iterdir())
