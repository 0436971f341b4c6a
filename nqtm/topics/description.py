"""From a trained encoder to what is said of its topics: their words, names and sizes, and how far to trust them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from nqtm.inference.encoder import Encoder, Floats, Inputs, unit
from nqtm.inference.predictor import Predictor, Topic, Typical
from nqtm.text.corpus import Corpus, spread
from nqtm.topics.names import Nearness, topic_names
from nqtm.topics.themes import themes_of
from nqtm.topics.words import LIST_LENGTH, members, top_words, typical_rows, word_weights

SAMPLE = 20_000  # texts, which are enough for the centroids and the names
QUANTILES = 1000
UNLIKE = 0.05


def describe(
    corpus: Corpus,
    inputs: Inputs,
    encoder: Encoder,
    clarity: Sequence[float],
    beta: Floats | None = None,
    outliers: float = 0.0,
    subjects: Sequence[str] = (),
) -> tuple[Predictor, Floats]:
    """The model, and the weights (topics × words) that rank its words: from `beta` if given, else from the texts.

    `subjects` are the user's names for the first topics.
    """
    n_topics = encoder.n_topics
    sample = spread(len(inputs), max(SAMPLE, 50 * n_topics))
    some = inputs[np.flatnonzero(sample)]
    topics = encoder.likeliest(some)[0]
    meanings = None if encoder.centre is None else some.meanings(encoder.centre)
    centroids, held_out = (None, None) if meanings is None else _centroids(meanings, topics, n_topics)

    unknown = np.zeros(1, np.float32)
    model = Predictor(corpus.vectorizer, encoder, [], Typical(unknown, unknown, centroids), outliers)
    assigned, _, fit = model.fit_of(inputs)
    # Without word vectors nothing tells how a new text would fit, so only the very worst count as unlike.
    unlike = fit.min() if held_out is None else np.quantile(held_out, UNLIKE)
    quantiles = np.quantile(fit, np.arange(QUANTILES) / QUANTILES, method="lower").astype(np.float32)
    model = replace(model, typical=Typical(quantiles, np.array([unlike], np.float32), centroids))

    rows_of = members(assigned, n_topics)
    weights = word_weights(corpus.counts, rows_of, corpus.vectorizer) if beta is None else softmax(beta, axis=1)
    words = top_words(weights, corpus.vectorizer.words, LIST_LENGTH)
    names = topic_names(corpus, sample, topics, words, _nearness(inputs, encoder.centre, centroids), subjects)
    sizes = _sizes(model, corpus, assigned, fit)
    examples = [corpus.texts.gather(rows).to_list() for rows in typical_rows(corpus.counts, rows_of)]
    themes = themes_of(corpus.counts, rows_of, corpus.vectorizer.words, names, centroids, encoder.centre)
    described = map(Topic, range(n_topics), names, words, sizes.tolist(), examples, clarity, themes)
    return replace(model, topics=list(described)), weights


def _centroids(meanings: Floats, topics: NDArray[np.int64], n_topics: int) -> tuple[Floats, Floats]:
    """Each topic's mean meaning, and each text's cosine to that of its topic's other texts."""
    totals = np.array([meanings[rows].sum(0) for rows in members(topics, n_topics)])
    held_out = np.einsum("ij,ij->i", meanings, unit(totals[topics] - meanings))
    return unit(totals), held_out


def _nearness(inputs: Inputs, centre: Floats | None, centroids: Floats | None) -> Nearness:
    def nearness(topic: int, forms: Sequence[int]) -> float:
        if inputs.vectors is None or centre is None or centroids is None:
            return 1.0
        meaning = unit(unit(inputs.vectors[list(forms)].sum(0, keepdims=True)) - centre)[0]
        return 0.1 + max(0.0, float(meaning @ centroids[topic]))

    return nearness


def _sizes(model: Predictor, corpus: Corpus, assigned: NDArray[np.int64], fit: Floats) -> NDArray[np.int64]:
    """How many of the texts given for training `predict` gives each topic, repeats included."""
    rows = corpus.rows[corpus.rows >= 0]
    outputs, _, rest = model.fit_of(model.read(corpus.left_out))
    outputs, fit = np.append(assigned[rows], outputs), np.append(fit[rows], rest)
    kept = (outputs >= 0) & (model.typicality(fit) >= model.outliers)
    return np.bincount(outputs[kept], minlength=model.encoder.n_topics)
