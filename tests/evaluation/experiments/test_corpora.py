import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from nqtm.base.options import ReadOptions
from nqtm.errors import InputError, ServiceError
from nqtm.evaluation.experiments import corpora, paper
from nqtm.text.corpus import TextSettings
from nqtm.text.preprocess import preprocess

MADE_UP = b'"quoted" title\tconcepts\tsport\nanother title\tNone\tworld\n'
ROWS = [('"quoted" title', "sport"), ("another title", "world")]


@pytest.fixture
def host(monkeypatch):
    """What a server on loopback sends for each file's name. It gzips, as the real one does."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = files.get(self.path.rpartition("/")[2])
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress(content or b"", 1))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(corpora, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield files
        server.shutdown()


@pytest.fixture
def made_up(monkeypatch):
    file = corpora.Pinned("folder", "news.tsv", hashlib.sha256(MADE_UP).hexdigest())
    monkeypatch.setitem(corpora.PUBLIC, "made-up", corpora.PublicCorpus((file,), corpora.PUBLIC["tagmynews"].split))
    return "made-up"


@pytest.mark.parametrize("name", corpora.PUBLIC)
def test_the_downloaded_corpora_are_within_five_percent_of_table_2(name, data, host, tmp_path):
    host.update({path.name: path.read_bytes() for path in (data / "originals").iterdir()})
    table = corpora.read_public(name, None, tmp_path)
    assert table.equals(corpora.read_public(name, data, tmp_path / "unused"))
    ours = paper.Statistics.of(preprocess(table["text"], TextSettings("paper")), table["label"])
    assert ours.model_dump() == pytest.approx(paper.TABLE_2[name].model_dump(), rel=0.05)
    assert ours.labels == paper.TABLE_2[name].labels


def test_a_file_is_downloaded_once_and_again_if_damaged(made_up, host, tmp_path):
    host["news.tsv"] = MADE_UP
    assert corpora.read_public(made_up, None, tmp_path).rows() == ROWS
    host.clear()
    assert corpora.read_public(made_up, None, tmp_path).rows() == ROWS
    (tmp_path / "news.tsv").write_bytes(MADE_UP[:-3])
    with pytest.raises(ServiceError, match=r"404.*`data`"):
        corpora.read_public(made_up, None, tmp_path)


def test_a_download_with_another_hash_is_not_kept(made_up, host, tmp_path):
    host["news.tsv"] = MADE_UP.upper()
    with pytest.raises(ServiceError, match="other than the pinned file"):
        corpora.read_public(made_up, None, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_folder_is_searched_and_its_file_checked(made_up, tmp_path):
    with pytest.raises(InputError, match=r"holds no news\.tsv: get it from https://"):
        corpora.read_public(made_up, tmp_path, tmp_path)
    file = tmp_path / "clone" / "news.tsv"
    file.parent.mkdir()
    file.write_bytes(MADE_UP.replace(b"\n", b"\r\n"))
    assert corpora.read_public(made_up, tmp_path, tmp_path).rows() == ROWS
    file.write_bytes(MADE_UP + b"one more\tNone\tsport\n")
    with pytest.raises(InputError, match="is not the file that the paper used"):
        corpora.read_public(made_up, tmp_path, tmp_path)


def test_yahoo_is_sampled_from_the_form_in_which_it_is_published(tmp_path, monkeypatch):
    """No header; the class, the question, its details and the best answer."""
    rows = [(n % 10 + 1, f"why is number {n} so odd?", f"I ask about {n}", f"since {n} " * 20) for n in range(200)]
    pl.DataFrame(rows, orient="row").write_csv(tmp_path / "test.csv", include_header=False, quote_style="always")
    monkeypatch.setattr(corpora, "YAHOO_TEXTS", 50)
    table = corpora.read_yahoo(tmp_path / "test.csv", ReadOptions())
    assert len(table) == 50 and set(table.rows()) < {(title, str(label)) for label, title, *_ in rows}
    with pytest.raises(InputError, match="has no column 'class'"):
        corpora.read_yahoo(tmp_path / "test.csv", ReadOptions(label_column="class"))
