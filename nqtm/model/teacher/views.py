"""The teacher's picture of the texts. A view has a row for each text, and near rows share a subject.

N texts, V words, R runs of a mixture of C clusters.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from nqtm.model.bags import Bags
from nqtm.model.device import Randomness

POWER_ITERATIONS = 4
RARE_WORD_PRIOR = 3.0
AXES_TEXTS = 8000


def standardised(view: Tensor) -> Tensor:
    """Centre the columns and give the rows length 1, in place."""
    return normalize(view.sub_(view.mean(0)), out=view)


def principal(view: Tensor, rank: int) -> Tensor:
    """A centred view along its `rank` main axes."""
    if view.shape[1] <= rank:
        return view
    some = view[:: 1 + len(view) // AXES_TEXTS]
    axes: Tensor = torch.linalg.eigh(some.T @ some).eigenvectors[:, -rank:]
    return view @ axes


def focus(bags: Bags, view: Tensor) -> Tensor:
    """How much each word says about a text's subject: the mean likeness of two texts that hold it.

    This finds a corpus's own stop words, such as "using" among questions and "report" among headlines.
    """
    total, squares = bags.T.row_sums(), bags.T.weighted(bags.T.counts.square()).row_sums()
    # Three imagined pairs of likeness 0.1 steady the figure for rare words.
    likeness = ((bags.T @ view).square_().sum(1) - squares + 0.3) / (total.square() - squares + 3)
    return likeness.clamp_min(0.003)


def latent_semantics(bags: Bags, word_weights: Tensor, rank: int, random: Randomness) -> Tensor:
    """LSA: a randomised singular value decomposition of TF-IDF, with further weights for the words."""
    idf = ((1 + len(bags)) / (1 + bags.T.offsets.diff())).log() + 1
    tfidf = bags.weighted(bags.counts * (idf * word_weights)[bags.words])
    tfidf = tfidf.weighted(tfidf.counts * tfidf.weighted(tfidf.counts.square()).row_sums().rsqrt()[bags.texts])
    basis = random.normal(bags.n_words, min(rank + 10, bags.n_words))
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(tfidf.T @ (tfidf @ basis)).Q
    return standardised(normalize(principal(tfidf @ basis, rank)))


def smoothed(bags: Bags, word_weights: Tensor, view: Tensor, weight: float) -> Tensor:
    """Add to each text the other texts that share its words."""
    weights = bags.weighted(bags.counts * (word_weights / (bags.T.row_sums() + RARE_WORD_PRIOR))[bags.words])
    itself = bags.weighted(weights.counts * bags.counts).row_sums()
    neighbours = (weights @ (bags.T @ view)).addcmul_(view, itself[:, None], value=-1)
    # The floor keeps a text that shares no word from blowing up what rounding left of itself.
    return standardised(normalize(neighbours, eps=1e-3, out=neighbours).mul_(weight).add_(view))


WORD_PRIOR = 0.6
CLUSTER_PRIOR = 0.1
TEMPERATURES = (*np.geomspace(1.2, 0.7, 30).tolist(), 0.0, 0.0)
SHARPNESS = 4.0


def mixture_memberships(bags: Bags, n_clusters: int, n_runs: int, random: Randomness) -> Tensor:
    """Each text's share in each cluster of each run, as square roots so that a run has length 1: N × (R · C)."""
    clusters = random.integers(n_clusters, len(bags), n_runs)
    # Drawing the noise would take longer than the rest of a sweep, so sweeps read one pool from different places.
    size = len(bags) * n_runs * n_clusters
    gumbel = -(-random.uniform(size + size // 4 + 1).clamp_min_(1e-20).log_()).log_()
    for temperature in TEMPERATURES:
        start = int(random.host.integers(len(gumbel) - size + 1))
        scores = log_scores(bags, clusters, n_clusters)
        clusters = scores.add_(gumbel[start : start + size].view_as(scores), alpha=temperature).max(2).indices
    scores = log_scores(bags, clusters, n_clusters) * (SHARPNESS / bags.row_sums())[:, None, None]
    return scores.softmax(2).sqrt_().flatten(1)


def log_scores(bags: Bags, clusters: Tensor, n_clusters: int) -> Tensor:
    """The log probability of each text in each cluster (N × R × C), with the text itself left out of the counts."""
    n_texts, n_runs = clusters.shape
    width = n_runs * n_clusters
    columns = clusters + n_clusters * torch.arange(n_runs, device=bags.device)  # N × R
    cells = columns.index_select(0, bags.texts).add_(bags.words[:, None] * width).view(-1)  # entries · R
    own = bags.counts[:, None].expand(-1, n_runs)
    counts = own.new_full((bags.n_words * width,), 0.0).scatter_add_(0, cells, own.flatten())
    others = counts.index_select(0, cells).view(-1, n_runs).sub_(own)
    counts = counts.view(-1, width)  # V × (R · C)
    totals = counts.sum(0) + WORD_PRIOR * bags.n_words
    sizes = totals.new_zeros(width).scatter_add_(0, columns.view(-1), totals.new_ones(n_texts * n_runs))

    scores = (bags @ counts.add_(WORD_PRIOR).div_(totals).log_()).add_((sizes + CLUSTER_PRIOR).log())
    lengths = bags.row_sums()[:, None]
    left_out = (
        bags.by_entry @ others.add_(WORD_PRIOR).log_()
        - lengths * (totals.take(columns) - lengths).log()
        + (sizes.take(columns) - 1 + CLUSTER_PRIOR).log()
    )
    return scores.scatter_(1, columns, left_out).view(n_texts, n_runs, n_clusters)


RUNS = 8  # of the mixtures of each size
RUNS_AT_ONCE = 4
LSA_WEIGHT = 1.25
SMOOTHINGS = (1.0, 0.5)
COARSEST = 12  # Fewer topics than this are still found best in a view drawn for this many.


def consensus(
    bags: Bags,
    n_topics: int,
    random: Randomness,
    others: Sequence[Tensor] = (),
    runs: int = RUNS,
) -> Tensor:
    """A row of length 1 for each text. `others` are further views, each as long as it is to weigh."""
    bags, n_topics = bags.compact(), max(n_topics, COARSEST)
    rank = 2 * n_topics
    views = list(others)
    for size in (n_topics // 2, n_topics // 4):
        groups = [mixture_memberships(bags, size, RUNS_AT_ONCE, random) for _ in range(runs // RUNS_AT_ONCE)]
        views.append(principal(standardised(torch.cat(groups, 1)), rank))
    word_weights = focus(bags, normalize(torch.cat(views, 1)))
    views.append(LSA_WEIGHT * latent_semantics(bags, word_weights.sqrt(), rank, random))
    view = normalize(torch.cat(views, 1))
    for weight in SMOOTHINGS:
        view = smoothed(bags, word_weights, view, weight)
    return normalize(principal(view, rank))


def sums(view: Tensor, clusters: Tensor, n_clusters: int) -> Tensor:
    """The sum of each cluster's rows. Unlike `index_add`, this adds in the same order every time on a GPU."""
    ordered, rows = clusters.sort(stable=True)
    starts = torch.searchsorted(ordered, torch.arange(n_clusters, device=view.device))
    return embedding_bag(rows, view, starts, mode="sum")


def nearest(view: Tensor, centres: Tensor) -> Tensor:
    return torch.cat([(rows @ centres.T).max(1).indices for rows in torch.split(view, 4096)])
