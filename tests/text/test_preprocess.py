import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nqtm import InputError
from nqtm.inference.vectorizer import Vectorizer
from nqtm.store.demo import demo_file
from nqtm.text.corpus import Corpus, TextSettings
from nqtm.text.preprocess import preprocess

EVERY_WORD = TextSettings(min_df=1, language="en")


def test_each_text_is_kept_once_or_accounted_for():
    texts = ["Rates rise", None, "RE: rates  RISE!", "of the", "", "Rents rise", "Of the", "Rents rise"]
    corpus = preprocess(texts, EVERY_WORD)
    assert corpus.texts.to_list() == ["Rates rise", "Rents rise"]
    assert corpus.rows.tolist() == [0, -1, 0, -1, -1, 1, -1, 1]
    summary = corpus.summary
    assert (summary.read, summary.kept, summary.empty, summary.repeated, summary.too_short) == (8, 2, 2, 3, 1)


def test_repeats_do_not_lift_a_word_over_the_floor():
    corpus = preprocess(["rare story"] * 9 + ["odd story"], TextSettings(min_df=2, language="en"))
    assert corpus.vectorizer.words == ["story"]
    assert corpus.summary.rare_words == 2


def test_a_word_has_one_column_and_shows_its_commonest_form(words_of):
    texts = ["Prices rise in the UK", "prices and a price", "#pricing in the U.K. and U.K.", "Haiti's prices"]
    texts += ["café", "Café's", "cafes", "the café"]
    corpus = preprocess(texts, EVERY_WORD)
    assert sorted(corpus.vectorizer.words) == ["café", "haiti", "prices", "rise", "u.k."]
    assert words_of(corpus, "price's #prices, uk") == {"prices": 2, "u.k.": 1}


def test_signs_stay_in_words_but_not_in_the_papers():
    texts = ["C# and C++ on .NET: U.S. covid-19 #news 2025 3rd"]
    assert set(preprocess(texts, EVERY_WORD).vectorizer.words) == {"c#", "c++", ".net", "u.s.", "covid-19", "#news"}
    assert set(preprocess(texts, TextSettings("paper", 1)).vectorizer.words) == {"net", "us", "covid", "news", "rd"}


def test_forms_that_training_never_saw_are_known(corpus, headlines, words_of):
    assert "rockets" not in " ".join(headlines).lower()
    assert words_of(corpus, "rockets") == words_of(corpus, "rocket") != {}


def test_own_stop_words_go_in_any_case_and_form(words_of):
    texts = ["Breaking: prices rise in U.S.", "C# price updated", "Café updates"]
    corpus = preprocess(texts, TextSettings(min_df=1, stop_words=("PRICE", "Update", "US", "c#", "CAFÉ", "breaking:")))
    assert corpus.vectorizer.words == ["rise"]
    paper = preprocess(texts, TextSettings("paper", 1, ("Breaking", "U.S.")))
    assert words_of(paper, texts[0]).keys() == {"prices", "rise"}


def test_the_floor_follows_the_corpus(corpus, headlines, monkeypatch):
    assert corpus.summary.min_df == 2
    unrelated = preprocess(["rates rise", "rents rise", "storm arrives", "film opens"], TextSettings())
    assert (unrelated.summary.min_df, unrelated.summary.kept) == (1, 4)
    monkeypatch.setattr("nqtm.text.vocabulary.MAX_WORDS", 50)
    bounded = preprocess(headlines, TextSettings(language="en")).summary
    assert bounded.words - bounded.phrases <= 50


@pytest.mark.parametrize(
    ("texts", "settings", "cure"),
    [
        ([], TextSettings(), "no texts: add some"),
        ([None, "", "?!"], TextSettings(), "check `text_column`"),
        (["12", "13.5"], TextSettings(), "check `text_column`"),
        (["it is what it is", "and so on"], TextSettings(), "`stop_words`"),
        (["rates rise", "rents rise"], TextSettings(min_df=3), "no word is in 3 different texts.*lower `min_df`"),
        (["rates rise", "rents rise"], TextSettings("paper"), "lower `min_df`"),
        (["цены растут"], TextSettings("paper"), "use `preset` default"),
        (["rates", "rents"], TextSettings("paper", 1), "use `preset` default"),
        (["rates rise"], TextSettings(min_df=0), "at least 1"),
        ("rates rise", TextSettings(), "pass a list"),
    ],
)
def test_bad_input_is_refused_with_its_cure(texts, settings, cure):
    with pytest.raises(InputError, match=cure):
        preprocess(texts, settings)


@pytest.mark.parametrize("style", ["default", "paper"])
def test_training_and_prediction_count_alike_in_any_batches(headlines, style, monkeypatch):
    monkeypatch.setattr("nqtm.text.preprocess.TEXTS_COUNTED_AT_ONCE", 700)
    monkeypatch.setattr("nqtm.inference.vectorizer.BATCH", 1000)
    corpus = preprocess(headlines, TextSettings(style, language="en"))
    assert corpus.counts.has_canonical_format
    assert (corpus.vectorizer.transform(corpus.texts) != corpus.counts).nnz == 0


PIECES = ["interest", "rate", "box", "office", " ", " ", " - ", "&amp;", "<b>", "'s", "US", "政府", "Ã©", "\n", "\0"]


@given(st.lists(st.none() | st.text() | st.lists(st.sampled_from(PIECES)).map("".join), max_size=6))
def test_a_texts_counts_do_not_depend_on_its_neighbours(corpus, texts):
    together = corpus.vectorizer.transform(texts).toarray()
    assert together.shape == (len(texts), len(corpus.vectorizer.words))
    for row, text in zip(together, texts, strict=True):
        np.testing.assert_array_equal(row, corpus.vectorizer.transform([text]).toarray()[0])


def test_a_corpus_survives_saving(corpus, tmp_path):
    folder = tmp_path / "corpus [1]"
    corpus.save(folder)
    loaded = Corpus.load(folder)
    assert (loaded.vectorizer, loaded.summary) == (corpus.vectorizer, corpus.summary)
    assert loaded.texts.equals(corpus.texts)
    assert (loaded.counts != corpus.counts).nnz == 0
    np.testing.assert_array_equal(loaded.rows, corpus.rows)


@pytest.mark.parametrize(("file", "load"), [("summary.json", Corpus.load), ("vocabulary.json", Vectorizer.load)])
def test_a_later_format_is_refused(corpus, tmp_path, file, load):
    corpus.save(tmp_path / "corpus")
    (tmp_path / "corpus" / file).write_text('{"format": 99}')
    with pytest.raises(ValueError, match=r"format 99.*upgrade nqtm"):
        load(tmp_path / "corpus")


def test_a_stored_vectorizer_needs_no_stemmer_and_no_stop_list(corpus, tmp_path):
    corpus.vectorizer.save(tmp_path)
    text = "The interest rates &amp; rockets"
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["nltk", "bm25s", "stopwordsiso", "py3langid", "sklearn", "pyarrow"]))
from nqtm.inference.vectorizer import Vectorizer
print(Vectorizer.load(sys.argv[1]).transform([{text!r}]).indices.tolist())
"""
    printed = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, check=True).stdout
    assert json.loads(printed) == corpus.vectorizer.transform([text]).indices.tolist() != []


def test_the_demo_sample_is_what_its_generator_writes(tmp_path):
    generator = Path(__file__).parents[2] / "docs" / "demo" / "make_sample.py"
    subprocess.run([sys.executable, generator, tmp_path / "sample.csv"], check=True)
    sample = pl.read_csv(demo_file())
    assert sample.equals(pl.read_csv(tmp_path / "sample.csv"))
    assert sample.filter(pl.col("headline").str.contains("(?i)volcan"))["date"].min().startswith("2025-04-08")


@pytest.mark.parametrize(
    ("name", "table_2"),
    [("stackoverflow", (19_901, 4.6, 2_607)), ("tagmynews", (31_223, 5.2, 6_391)), ("snippets", (10_053, 10.3, 4_004))],
)
def test_the_papers_style_gives_the_papers_counts(data, name, table_2):
    counts = preprocess(pl.read_csv(data / "benchmarks" / f"{name}.csv")["text"], TextSettings("paper")).counts
    assert (counts.shape[0], counts.nnz / counts.shape[0], counts.shape[1]) == pytest.approx(table_2, rel=0.04)


def test_most_of_900_headlines_keep_a_word(data):
    texts = pl.read_csv(data / "benchmarks" / "tagmynews.csv")["text"].sample(900, seed=0)
    corpus = preprocess(texts, TextSettings())
    assert corpus.summary.min_df == 2
    assert np.mean(corpus.rows >= 0) >= 0.95
