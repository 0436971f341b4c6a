from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from nqtm.news.digest import MARKUPS, write_digest
from nqtm.news.trends import find_trends

MARKDOWN, SLACK = MARKUPS["markdown"], MARKUPS["slack"]
WEEK = timedelta(days=7)
MONDAY = datetime(2025, 3, 3, 12, tzinfo=UTC)
STEADY = {0: 210, 1: 210, 2: 210}


def week(number, counts, source="https://a.example/feed", text="Headline", url=None):
    """Made-up headlines, spread over the week's days."""
    return [
        {
            "id": f"{source}{number}-{topic}-{row}",
            "published": MONDAY + number * WEEK + timedelta(days=row % 7),
            "source": source,
            "topic": topic,
            "name": f"topic {topic}",
            "text": f"{text} {row}",
            "url": url,
            "confidence": 0.9,
        }
        for topic, count in counts.items()
        for row in range(count)
    ]


def trends(rows, born=None, by="week", timezone="UTC"):
    table = pl.DataFrame(rows, schema_overrides={"url": pl.String, "topic": pl.Int64})
    return find_trends(table.lazy(), by, WEEK, born or {}, timezone)


def moved(found):
    return {movement.id: movement.kind for movement in [*found.new, *found.rising, *found.fading]}


def test_counts_shares_and_movements():
    found = trends(week(0, {0: 420, 1: 70, 2: 210}) + week(1, {0: 420, 1: 140, 2: 35, 3: 70, None: 35}))
    assert found.periods == [date(2025, 3, 3), date(2025, 3, 10)]
    assert (found.topics[1].counts, found.topics[1].shares) == ([70, 140], [0.1, 0.2])
    assert moved(found) == {1: "rising", 2: "fading", 3: "new"}
    assert (found.rising[0].share_before, found.rising[0].share) == pytest.approx((0.1, 0.2))


def test_a_topic_that_a_retraining_just_found_is_new():
    rows = week(0, {0: 700, 1: 35}) + week(1, {0: 700, 1: 140})
    assert moved(trends(rows, {1: MONDAY + 12 * timedelta(days=1)})) == {1: "new"}
    assert moved(trends(rows, {1: MONDAY})) == {1: "rising"}


def test_a_topic_that_comes_back_is_rising_and_not_new():
    assert moved(trends(week(0, {0: 700, 1: 140}) + week(1, {0: 700}) + week(2, {0: 700, 1: 140}))) == {1: "rising"}


def test_a_few_headlines_more_or_less_are_no_movement():
    assert moved(trends(week(0, {0: 210, 1: 2}) + week(1, {0: 210, 1: 7}))) == {}


def test_a_week_without_data_is_a_gap():
    found = trends(week(0, STEADY) + week(2, STEADY))
    assert (found.headlines, found.topics[0].counts, found.topics[0].shares[1]) == (
        [630, 0, 630],
        [210, None, 210],
        None,
    )
    assert moved(found) == {}
    assert moved(trends(week(0, STEADY) + week(2, STEADY | {2: 7}))) == {2: "fading"}


@pytest.mark.parametrize("backlog", [0, 14])
@pytest.mark.parametrize("source", ["https://sport.example/feed", "/exports/sport.csv"])
def test_a_feed_that_comes_or_goes_moves_nothing(source, backlog):
    steady = week(0, STEADY, "/exports/news.csv") + week(1, STEADY, "/exports/news.csv")
    assert moved(trends(steady + week(0, {2: backlog}, source) + week(1, {2: 2100}, source))) == {}
    assert moved(trends(steady + week(0, {2: 2100}, source))) == {}


def test_weekly_exports_are_one_source():
    assert moved(trends(week(0, STEADY, "/one.csv") + week(1, STEADY | {3: 140}, "/two.csv"))) == {3: "new"}


def test_days_follow_the_time_zone_and_undated_headlines_stay_out():
    rows = week(0, {0: 1})
    assert trends([*rows, rows[0] | {"published": None}], by="day", timezone="Pacific/Auckland").periods == [
        date(2025, 3, 4)
    ]


def test_a_digest_shows_text_as_typed_and_links_only_to_the_web():
    def digest(url, markup):
        return write_digest(trends(week(0, STEADY) + week(1, STEADY) + week(1, {3: 70}, text=text, url=url)), markup)

    text = "<!channel> [a](b) *c*\n# d"
    assert r"[\<\!channel\> \[a\](b) \*c\* \# d" in digest("https://a.example/x_(y)", MARKDOWN)
    assert "](https://a.example/x_%28y%29)" in digest("https://a.example/x_(y)", MARKDOWN)
    assert "<https://a.example/%7C%3E|&lt;!channel&gt; [a](b)" in digest("https://a.example/|>", SLACK)
    assert "javascript" not in digest("javascript:alert(1)", MARKDOWN)


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("https://a.example/news/c4gz81x0p2do?id=8841", "https://a.example/news/c4gz81x0p2do?id=8841"),
        ("https://ann:hunter2x9@a.example/fog?token=hunter2x9&p=7#hunter2x9", "https://a.example/fog?p=7"),
    ],
)
def test_a_digests_link_keeps_the_articles_id_and_no_credentials(url, link):
    assert f"]({link})" in write_digest(trends(week(0, STEADY) + week(1, STEADY) + week(1, {3: 70}, url=url)), MARKDOWN)


@pytest.mark.parametrize(("hours", "span"), [(1, "hour"), (36, "36 hours"), (24, "day"), (168, "7 days")])
def test_a_digests_title_names_its_stretch(hours, span):
    found = trends(week(0, STEADY)).model_copy(update={"days": hours / 24})
    assert write_digest(found, MARKDOWN).startswith(f"# Topics in the {span} to 9 March 2025\n")
