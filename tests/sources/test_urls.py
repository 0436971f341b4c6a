import polars as pl
import pytest

from nqtm.sources.headlines import without_tracking
from nqtm.sources.urls import redact


@pytest.mark.parametrize(
    "url",
    [
        "https://a.test/feed?token=hunter2x9",
        "https://a.test/feed?q=fog&u=hunter2x9",
        "https://a.test/feed?hunter2x9",
        "https://ann:hunter2x9@a.test/feed",
        "https://ann:a/b@hunter2x9@a.test/feed",
        "https://hunter2x9@a.test/feed",
        "https://a.test/private/hunter2x9/feed.xml",
        "https://a.test/feed#hunter2x9",
    ],
)
def test_a_token_is_hidden_wherever_it_is(url):
    shown = redact(url)
    assert "hunter" not in shown and shown.startswith("https://a.test/")
    assert redact(shown) == shown


@pytest.mark.parametrize(
    "source", ["https://a.test:8080/world-news/rss.xml?q=fog+warning&hl=en-GB", "/data/a1b2c3d4e5f6.csv"]
)
def test_the_ordinary_is_shown_whole(source):
    assert redact(source) == source


def test_feeds_that_differ_in_a_hidden_part_stay_apart():
    assert redact("https://a.test/feed?channel=1") != redact("https://a.test/feed?channel=2")


def test_only_tracking_parameters_are_dropped():
    urls = pl.Series(["https://a.test/?utm_source=x&id=7&fbclid=y&page=2", "https://a.test/7?at_medium=RSS#xtor=RSS-1"])
    assert pl.select(without_tracking(pl.lit(urls))).to_series().to_list() == [
        "https://a.test/?id=7&page=2",
        "https://a.test/7",
    ]
