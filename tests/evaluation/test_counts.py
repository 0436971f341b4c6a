"""The counts, against windows that really slide."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nqtm.evaluation import reference_from_texts, topic_coherence
from nqtm.evaluation.coherence import counts
from nqtm.evaluation.coherence.counts import Window, count, frequencies
from nqtm.evaluation.reference import index

corpora = st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=30), min_size=1, max_size=6)
phrases = st.lists(st.sampled_from("abcdz"), min_size=1, max_size=3).map(tuple)
topics = st.lists(phrases, min_size=2, max_size=6, unique=True)


def places(document, phrase):
    return [at for at in range(len(document)) if tuple(document[at : at + len(phrase)]) == phrase]


def counted(corpus, topic, window):
    """With several segments, and pairs taken a few at a time."""
    with patch.object(index, "SEGMENT_BYTES", 50), patch.object(counts, "_PAIRS_AT_ONCE", 4):
        reference = reference_from_texts([" ".join(document) for document in corpus])
        (result,) = count(reference, [reference.terms([" ".join(phrase) for phrase in topic])], [window])
    return result.matrices[0].tolist(), result.total


@settings(max_examples=200)
@given(corpora, topics, st.none() | st.integers(2, 12))
def test_counts_equal_a_sliding_window(corpus, topic, size):
    held = []
    for document in corpus:
        width = size or len(document)
        for start in range(max(len(document) - width + 1, 1)):
            held.append([any(start <= at < start + width for at in places(document, phrase)) for phrase in topic])
    held = np.array(held, int)
    assert counted(corpus, topic, Window(size)) == ((held.T @ held).tolist(), len(held))


@settings(max_examples=100)
@given(corpora, topics, st.integers(1, 6))
def test_context_counts_equal_a_search_around_each_word(corpus, topic, size):
    def together(a, b):
        if a == b:
            return sum(len(places(document, a)) for document in corpus)
        return sum(abs(i - j) <= size for document in corpus for i in places(document, a) for j in places(document, b))

    expected = [[together(a, b) for b in topic] for a in topic], sum(len(document) - size + 1 for document in corpus)
    assert counted(corpus, topic, Window(size, around=True)) == expected


def test_a_phrase_does_not_cross_documents():
    reference = reference_from_texts(["the world", "cup final", "world cup"])
    assert frequencies(reference, reference.terms(["world cup"])).tolist() == [1]


@pytest.mark.slow
def test_a_corpus_may_pass_four_billion_tokens():
    """Copies of one segment stand in for it. Copying changes no probability, so the scores must stay."""
    small = reference_from_texts(["a b " + "c " * 1000] * 1000 + ["a d " * 100])
    segment, copies = small.segment(0), 2**32 // small.tokens + 100
    large = replace(small, shapes=list(small.shapes) * copies, segment=lambda number: segment)
    terms = [small.terms(["b", "z"])]
    (once,), (many,) = count(small, terms, [Window(10)]), count(large, terms, [Window(10)])
    assert many.total == once.total * copies > 2**32
    assert np.array_equal(many.matrices[0], once.matrices[0] * copies)
    assert topic_coherence([["a", "b"]], large, "npmi") == topic_coherence([["a", "b"]], small, "npmi")
