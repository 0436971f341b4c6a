"""Feeds, from a real HTTP server on loopback."""

import gzip
import logging
import threading
from datetime import UTC, datetime

import polars as pl
import pytest

from nqtm import InputError
from nqtm.base.options import ReadOptions
from nqtm.sources import download, limits
from nqtm.sources.rows import read_rows
from nqtm.store.headlines import Store
from nqtm.store.ingest import ingest
from nqtm.store.sources import source_health


def test_an_unchanged_feed_is_not_sent_again(workspace, server, rss):
    modified = "Sun, 10 Mar 2024 17:00:00 GMT"
    url = server.serve("/feed", (200, {"ETag": '"v1"', "Last-Modified": modified}, rss("Fog lifts")), (304, {}, b""))
    assert ingest(workspace, [url]).added == 1
    assert ingest(workspace, [], saved=[url]).sources[0].status == "unchanged"
    _, headers = server.requests[1]
    assert (headers["If-None-Match"], headers["If-Modified-Since"]) == ('"v1"', modified)


def test_a_moved_and_gzipped_feed_is_followed(workspace, server, rss, stored):
    server.serve("/new", (200, {"Content-Encoding": "gzip"}, gzip.compress(rss("Fog lifts"))))
    url = server.serve("/old", (301, {"Location": "/new"}, b""))
    ingest(workspace, [url])
    assert (stored(), stored("source")) == (["Fog lifts"], [url])


def test_passing_faults_are_tried_again_no_sooner_than_asked(workspace, server, rss, monkeypatch):
    waits = []
    monkeypatch.setattr(download.time, "sleep", waits.append)
    url = server.serve("/feed", (500, {}, b""), (429, {"Retry-After": 9}, b""), rss("Fog lifts"))
    assert ingest(workspace, [url]).added == 1
    assert waits[0] == 0.01 and 5 < waits[1] <= 9


def test_a_long_retry_after_holds_for_later_polls(workspace, server):
    url = server.serve("/feed", (429, {"Retry-After": 3600}, b""))
    errors = [ingest(workspace, [], saved=[url]).sources[0].error for _ in range(2)]
    assert len(server.requests) == 1
    assert "HTTP 429" in errors[0] and "asked to wait until" in errors[1]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((500, {}, b""), "HTTP 500"),
        ((404, {}, b""), "HTTP 404"),
        (lambda handler: handler.server.closing.wait(30) and None, "timed out"),
        ((200, {"Content-Length": 999}, b"<rss><channel><item><title>Half</title></item>"), "cut short"),
        ((200, {"Content-Length": None}, b"<rss><channel><item><title>Half</title></item>"), "cut short"),
        ((301, {"Location": "/bad"}, b""), "redirects without end"),
        ((200, {"Content-Length": 10**12}, b""), "larger than"),
        ((200, {"Content-Length": None}, b" " * (limits.MEGABYTE + 1)), "larger than"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2 * limits.MEGABYTE)), "unpacks to more"),
        (b"<!doctype html><title>Sign in</title>", "no feed"),
        ((200, {"Content-Type": "text/html"}, b"<h1>Sorry</h1>\n<p>We are down for now</p>"), "no feed"),
        (b"Service is down for now", "no feed"),
        (b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_dead_feed_stops_nothing_and_shows(workspace, server, rss, stored, monkeypatch, reply, cause):
    monkeypatch.setattr(download, "SILENCE_SECONDS", 1.0)
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", limits.MEGABYTE)
    result = ingest(workspace, [server.serve("/bad", reply), server.serve("/good", rss("Fog lifts"))])
    assert [report.status for report in result.sources] == ["failed", "read"]
    assert stored() == ["Fog lifts"]
    bad, good = source_health(workspace)
    assert (bad.status, good.status) == ("failing", "ok") and cause in bad.error


def test_a_feed_that_was_a_feed_is_not_read_as_lines(workspace, server, rss, stored):
    url = server.serve("/feed", rss("Fog lifts"), b"We are down for now\nPlease come back later\n", rss("Rain is due"))
    assert [ingest(workspace, [], saved=[url]).sources[0].status for _ in range(3)] == ["read", "failed", "read"]
    assert stored() == ["Fog lifts", "Rain is due"]
    assert source_health(workspace)[0].failures == 0


def test_feeds_are_fetched_side_by_side(workspace, server, rss):
    all_asked = threading.Barrier(4, timeout=5)

    def reply(handler):
        all_asked.wait()
        return 200, {}, rss("Fog lifts")

    assert ingest(workspace, [server.serve(f"/{n}", reply) for n in range(4)]).added == 4


@pytest.mark.parametrize("guid", [{"guid": "7"}, {}])
def test_an_edited_or_tracked_entry_is_the_same_headline(workspace, server, rss, guid):
    first = {"title": "Fog lifts", "link": "https://a.test/7", **guid}
    edited = {"title": "Fog lifts at last", "link": "https://a.test/7?utm_source=rss", **guid}
    url = server.serve("/feed", rss(first), rss(edited, "Rain is due"))
    ingest(workspace, [url])
    result = ingest(workspace, [url])
    assert (result.added, result.duplicates) == (1, 1)


def test_entries_that_share_a_link_are_all_kept(workspace, write, rss):
    entries = [{"title": title, "link": "https://a.test/live"} for title in ("Fog lifts", "Rain is due")]
    assert ingest(workspace, [write("feed.xml", rss(*entries))]).added == 2


def test_an_undated_entry_is_dated_now_and_a_misdated_one_moves_no_window(workspace, write, rss, stored):
    start = datetime.now(UTC)
    entries = [{"title": "Fog lifts", "pubDate": "10 Mar 2024"}, {"title": "Rain is due", "pubDate": "1 Jan 2999"}]
    assert ingest(workspace, [write("a.xml", rss(*entries))]).bad_dates == 1
    assert Store(workspace).newest() == datetime(2024, 3, 10, tzinfo=UTC)
    assert Store(workspace).window(1).collect().height == 2
    ingest(workspace, [write("b.xml", rss("Snow falls"))])
    assert start <= stored("published")[2] == Store(workspace).newest()


def test_nothing_that_a_server_or_a_list_names_is_read_from_the_disk(workspace, server, rss, write, stored, tmp_path):
    private = write("private.xml", rss("Private words"))
    addresses = [private, (tmp_path / "private.xml").as_uri(), "private.xml", server.serve("/good", rss("Fog lifts"))]
    outlines = "".join(f'<outline xmlUrl="{address}"/>' for address in addresses)
    opml = f"<opml><body>{outlines}</body></opml>"
    sources = [
        server.serve("/list", opml.encode()),
        write("list.opml", opml),
        server.serve("/moved", (301, {"Location": addresses[1]}, b"")),
        server.serve("/path", private.encode()),
    ]
    result = ingest(workspace, sources)
    assert stored() == ["Fog lifts"]
    assert sum(report.status == "failed" for report in result.sources) == 4


def test_a_saved_list_polls_its_feeds_every_time(workspace, server, rss, write, stored):
    url = server.serve("/feed", rss("Fog lifts"), rss("Rain is due"))
    opml = write("list.opml", f'<?xml version="1.0"?><opml><outline xmlUrl="{url}?q=a&region=b&amp;hl=en"/></opml>')
    for _ in range(2):
        ingest(workspace, [], saved=[opml])
    assert stored() == ["Fog lifts", "Rain is due"]
    assert "&region=" in stored("source")[0] and "&hl=en" in stored("source")[0]


def test_a_token_reaches_no_result_log_or_file(workspace, server, rss, caplog):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.INFO, "httpx")
    entry = {"title": "Fog lifts", "link": "https://a.test/7?token=hunter2x9", "guid": "7"}
    good = server.serve("/good", rss(entry, {"link": entry["link"]}))
    urls = [f"{url}?token=hunter2x9" for url in (good, server.serve("/bad", (500, {}, b"")))]
    result = ingest(workspace, [*urls, server.serve("/page", b"<html>").replace("//", "//ann:hunter2x9@")])
    kept = [str(pl.read_parquet(path).rows()) for path in workspace.store.glob("*.parquet")]
    kept += [(workspace.store / "manifest.json").read_text(), result.model_dump_json(), caplog.text]
    assert (result.added, result.rejected) == (1, 1) and "/good" in caplog.text
    assert "hunter2x9" not in "".join(kept)
    assert ingest(workspace, [f"{good}?token=renewed123"]).added == 0


def test_predicting_on_a_download_has_the_same_limit(server, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", limits.MEGABYTE)
    url = server.serve("/large", gzip.compress(b"Fog lifts at last\n" * 100_000))
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read_rows(url, ReadOptions())
