from itertools import cycle

import polars as pl
import pytest

from nqtm.text.corpus import TextSettings
from nqtm.text.preprocess import preprocess
from nqtm.text.publishers import learn_tokenizer


def prepared(training, text):
    return learn_tokenizer(pl.Series(training)).prepare(pl.Series([text])).item()


def test_signed_titles_give_the_corpus_of_unsigned_ones(headlines, corpus, words_of):
    endings = cycle([" - The Harbour Courier", " | Business | Daily Storm", " – Valley-Post.com ", ""])
    signed = preprocess([text + ending for text, ending in zip(headlines, endings, strict=False)], TextSettings())
    assert set(signed.summary.suffixes) == {"the harbour courier", "daily storm", "business", "valley-post.com"}
    assert signed.vectorizer.words == corpus.vectorizer.words
    assert (signed.counts != corpus.counts).nnz == 0
    assert signed.texts[0].endswith("Courier")
    assert words_of(signed, "Rents climb - DAILY STORM") == words_of(corpus, "Rents climb")
    assert "storm" in words_of(signed, "Rents climb - storm to blame")


@pytest.mark.parametrize(
    "training",
    [
        [f"Query number {n} is slow - MySQL" for n in range(5)] + [f"MySQL drops table {n}" for n in range(5)],
        [f"Bug {n} - cannot log in" for n in range(5)],
        ["The same long title each time - Reports"] * 5,
        [f"Results of the race in lane {n} - 2025" for n in range(5)],
    ],
)
def test_a_tail_that_is_no_publisher_stays(training):
    assert prepared(training, training[0]) == training[0]


def test_an_aggregators_rare_publishers_go_too(headlines):
    names = [f"Paper {n % 3}" if n < 15 else f"Gazette {n}" for n in range(40)]
    training = [f"{text} - {name}" for text, name in zip(headlines, names, strict=False)]
    assert prepared(training, "Rents climb in the north - Unseen Times") == "Rents climb in the north"
    assert prepared(training, "Update - rents climb again") == "Update - rents climb again"
    assert prepared(training + headlines[:40], "Rents climb in the north - for now").endswith("for now")
