import random

import numpy as np
import pytest
from scipy import sparse

from nqtm.text.corpus import TextSettings
from nqtm.text.preprocess import preprocess
from nqtm.topics.words import fold_phrases


@pytest.fixture(scope="module")
def texts():
    rng = random.Random(0)
    filler = [f"word{first}{second}k" for first in "bcdfghjklm" for second in "bcdfghjklmnpqrt"]
    uses = {"world cup": 30, "world": 40, "cup": 3, "Game of Thrones": 20, "spider-man": 20, "ice bucket challenge": 20}
    return [
        " ".join([*rng.sample(filler, 4), words, *rng.sample(filler, 4)])
        for words, times in uses.items()
        for _ in range(times)
    ]


@pytest.fixture(scope="module")
def phrased(texts):
    return preprocess(texts, TextSettings(language="en"))


def test_phrases_are_spelt_as_written_and_replace_the_words_that_they_use_up(phrased):
    words = {word for word in phrased.vectorizer.words if not word.startswith("word")}
    assert words == {"world", "world cup", "game of thrones", "spider-man", "ice bucket challenge"}
    assert phrased.summary.phrases == 4


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("World Cups", {"world": 1, "world cup": 1}),
        ("the cup", {"world cup": 1}),
        ("world", {"world": 1}),
        ("world is not at a cup", {"world": 1, "world cup": 1}),
        ("ice bucket challenge", {"ice bucket challenge": 3}),
    ],
)
def test_a_phrase_loses_none_of_its_words_counts(phrased, words_of, text, counts):
    assert words_of(phrased, text) == counts


def test_a_phrase_never_spans_two_texts(phrased):
    first = phrased.vectorizer.transform(["wordbbk world", "cup wordbck"])[[0]]
    assert {phrased.vectorizer.words[column] for column in first.indices} == {"wordbbk", "world"}


def test_the_papers_style_has_no_phrases(texts):
    words = preprocess(texts, TextSettings("paper")).vectorizer.words
    assert {"world", "cup", "spiderman"} <= set(words)
    assert all(word.isalpha() for word in words)


def test_texts_made_from_patterns_get_few_phrases_and_no_clauses(corpus):
    assert corpus.summary.phrases < 0.06 * corpus.summary.words
    assert not {"to", "that", "as", "could", "with"}.intersection(" ".join(corpus.vectorizer.words).split())


def test_every_column_is_distinct_and_in_use(corpus):
    words = corpus.vectorizer.words
    assert {"interest rate", "box office"} <= set(words)
    assert len(set(words)) == len(words)
    assert np.bincount(corpus.counts.indices, minlength=len(words)).min() >= corpus.summary.min_df


@pytest.mark.parametrize(
    ("topic", "ranked"),
    [
        (["world cup"] * 5 + ["world"] * 2, {"world cup": 5}),
        (["world cup"] * 2 + ["world"] * 5, {"world cup": 2, "world": 5}),
        (["game of thrones", "ice bucket challenge"] * 4, {"game of thrones": 4, "ice bucket challenge": 4}),
    ],
)
def test_a_topic_keeps_a_word_beside_its_phrase_only_if_it_mostly_stands_alone(phrased, topic, ranked):
    counts = sparse.csr_array(phrased.vectorizer.transform(topic).sum(axis=0)[None])
    folded = fold_phrases(counts, phrased.vectorizer)
    assert {phrased.vectorizer.words[i]: count for i, count in zip(folded.indices, folded.data, strict=True)} == ranked
