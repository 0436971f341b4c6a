import re
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from playwright.sync_api import expect

from nqtm.evaluation.report.page import Intake, Report
from nqtm.inference.edits import Edits, label
from nqtm.retraining.report import report_on
from nqtm.topics.lineage import Change, Lineage
from nqtm.tracking.registry import open_registry
from nqtm.workspace import Workspace

pytestmark = pytest.mark.servers

ROWS = ".topics tbody tr:visible"


@pytest.fixture(scope="module")
def subject(served):
    with open_registry(home := Workspace(served.workspace), home.settings()) as registry:
        return report_on(registry, registry.get()).subject


@pytest.fixture
def show(window, tmp_path):
    def show(subject, **options):
        path = tmp_path / "report.html"
        path.write_text(Report(subject).html(), encoding="utf-8")
        return window.open(path.as_uri(), **options)

    yield show
    assert window.errors == []
    assert set(window.requests) == {(tmp_path / "report.html").as_uri()}


def edited(subject, edits):
    labels = label(subject.predictor, edits, subject.headlines["text"]).drop("typicality")
    return replace(subject, edits=edits, headlines=subject.headlines.with_columns(labels))


def sections(page):
    return [section.get_attribute("id") for section in page.locator("section").all()]


def column(page, name):
    return [float(cell.get_attribute("data-value")) for cell in page.locator(f"{ROWS} .{name}").all()]


def test_it_can_be_searched_sorted_and_pointed_at(show, subject):
    page, topics = show(subject), subject.predictor.topics
    assert sections(page) == ["changes", "topics", "time", "lineage", "map", "quality"]
    expect(page.locator("#changes")).to_contain_text(re.compile("volcano|eruption", re.IGNORECASE))
    assert column(page, "size") == sorted((topic.size for topic in topics), reverse=True)

    page.get_by_role("searchbox").fill("MÉASLES")
    found = {topic.id for topic in topics if "measles" in " ".join(topic.words + topic.examples).lower()}
    assert 0 < len(found) < len(topics)
    assert set(column(page, "id")) == found
    expect(page.get_by_role("status")).to_have_text(f"{len(found)} of {len(topics)}")

    other = next(topic for topic in topics if topic.id not in found)
    page.locator("#time").get_by_role("link", name=other.name).click()
    expect(page.locator(f"#topic-{other.id}")).to_be_in_viewport()

    scores = sorted(topic.npmi for topic in subject.assessment.topics)
    for expected in scores[::-1], scores:
        page.get_by_role("button", name="Coherence").click()
        assert column(page, "coherence") == expected

    page.locator(f'.map g[data-name="{other.name}"] .dot').first.hover()
    expect(page.locator("#tip b")).to_have_text(other.name)
    assert page.locator("#tip span").text_content() in subject.headlines.filter(topic=other.id)["text"]


def test_it_reads_without_scripts(show, subject):
    page, largest = show(subject, java_script_enabled=False), Report(subject).topics[0]
    expect(page.locator(ROWS)).to_have_count(len(subject.predictor.topics))
    expect(page.get_by_role("searchbox")).to_have_count(0)
    page.locator(f"{ROWS} summary").first.click()
    expect(page.locator(ROWS).first.get_by_text(largest.examples[-1])).to_be_visible()
    assert page.locator(".dot title").first.text_content() in subject.headlines["text"]


def test_markup_shows_as_typed_and_nothing_overflows_a_phone(show, subject, markup):
    texts = [*markup, "W" * 200]
    topics = [replace(topic, words=texts + topic.words, examples=texts) for topic in subject.predictor.topics]
    subject = edited(subject, Edits(names={topic.id: text for topic, text in zip(topics, texts, strict=False)}))
    subject = replace(
        subject,
        predictor=replace(subject.predictor, topics=topics),
        headlines=subject.headlines.with_columns(text=pl.lit(markup[0])),
        assessment=subject.assessment.model_copy(update={"reference": markup[0], "warnings": markup}),
        intake=Intake(1, 0, 0, {markup[0]: 3}),
    )
    page = show(subject, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert set(texts) < set(page.locator(".topics h3 bdi").all_text_contents())
    assert set(texts) < set(page.locator(".heat .label").all_text_contents())
    assert page.locator(ROWS).first.locator(".text").all_text_contents() == texts
    assert page.locator(".dot").first.get_attribute("data-tip") == markup[0]
    assert page.locator("img, b:text-is('Rates')").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_edits_hold(show, subject):
    kept, joined, hidden, *_ = subject.predictor.topics
    page = show(edited(subject, Edits({kept.id: "Mine"}, {joined.id: kept.id}, frozenset([hidden.id]))))
    assert len(column(page, "id")) == len(subject.predictor.topics) - 2
    expect(page.locator(f"#topic-{kept.id}")).to_contain_text(re.compile("Mine.*merged, not scored", re.DOTALL))
    assert page.locator(f"#topic-{kept.id} .size").get_attribute("data-value") == str(kept.size + joined.size)
    expect(page.locator("#topics")).to_contain_text("1 hidden topic is left out")
    assert hidden.name not in page.content()
    assert joined.name not in page.content()


def test_splits_merges_and_labels_show_when_there_are_any(show, subject):
    first, second, *_ = subject.predictor.topics
    changes = [
        Change(kind="continued", id=first.id, name=first.name),
        Change(kind="split", id=second.id, name=second.name, other=first.id),
        Change(kind="merged", id=900, name="absorbed", other=first.id),
        Change(kind="ended", id=901, name="over and done"),
    ]
    assert "nmi" not in subject.metrics
    metrics = {**subject.metrics, "nmi": 0.4321, "purity": 0.87}
    page = show(replace(subject, lineage=Lineage(parent=1, changes=changes, next_id=902), metrics=metrics))
    before, after = page.locator(".regrouping ul").all()
    assert before.locator("li").all_text_contents() == [subject.earlier_names.get(first.id, first.name), "absorbed"]
    assert after.locator("li").all_text_contents() == [first.name, second.name]
    expect(page.locator("#lineage")).to_contain_text("over and done")
    expect(page.locator(".card", has_text="NMI")).to_contain_text("0.432")


@pytest.mark.parametrize("dates", ["none", "one day", "no headlines"])
def test_it_leaves_out_what_it_has_nothing_for(show, subject, dates):
    published = pl.col("published")
    headlines = {
        "none": subject.headlines.with_columns(pl.when(False).then(published)),
        "one day": subject.headlines.with_columns(published.max().dt.truncate("1d") + timedelta(hours=1)),
        "no headlines": subject.headlines.clear(),
    }[dates]
    lineage = subject.lineage.model_copy(update={"parent": None})
    page = show(replace(subject, headlines=headlines, oldest=None, newest=None, lineage=lineage))
    assert sections(page) == ["topics", "map", "quality"]
    assert [link.get_attribute("href") for link in page.locator("nav a").all()] == ["#topics", "#map", "#quality"]
    assert not re.search(r"\b(None|nan|NMI|Share by)\b", page.locator("body").inner_text())


@pytest.mark.parametrize(("champion", "standing"), [(False, "not the champion"), (True, "champion Chosen by hand")])
def test_a_refused_model_says_so(show, subject, champion, standing):
    page = show(replace(subject, champion=champion, promoted=False, verdict="Not promoted: it is worse."))
    assert re.fullmatch(f"{standing}.* Not promoted: it is worse.", page.locator(".verdict").inner_text())


def test_every_topic_may_be_hidden(show, subject):
    page = show(edited(subject, Edits(hidden=frozenset(topic.id for topic in subject.predictor.topics))))
    expect(page.locator("h1")).to_contain_text("0 topics")
    assert "map" not in sections(page)
