"""How clearly each topic is one subject."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from nqtm.model.bags import Texts
from nqtm.model.device import Randomness
from nqtm.model.teacher.meanings import WITH_VECTORS, Meanings, nearest_neighbours, wording_of
from nqtm.model.teacher.views import latent_semantics, smoothed

TEXTS = 12_000
TEXTS_A_TOPIC = 50
NEIGHBOURS = 4
RANK = 48


def clarities(texts: Texts, assign: Callable[[Texts], Tensor], n_topics: int, random: Randomness) -> list[float]:
    """From 1, if the texts most like a topic's own are all in it, to 0, if they are scattered as if by chance.

    That is one less the entropy of the neighbours' topics, as a share of the entropy of all texts' topics. The
    neighbours are not the teacher's, which would only confirm its own work.
    """
    texts = texts.take(random.sample(len(texts), max(TEXTS, TEXTS_A_TOPIC * n_topics)))
    topics = assign(texts)
    pairs = topics[:, None] * n_topics + topics[_neighbours(texts, random)]
    met = torch.bincount(pairs.flatten(), minlength=n_topics**2).view(n_topics, n_topics).float()
    clarity = 1 - _entropy(met) / _entropy(met.sum(1)).clamp_min(1e-9)
    # Texts whose neighbours are all in some other topic are a splinter of that one.
    clarity = torch.minimum(clarity, (met.diag() / met.sum(1).clamp_min(1)).sqrt())
    return [round(value, 3) for value in clarity.clamp(0, 1).tolist()]


def _neighbours(texts: Texts, random: Randomness) -> Tensor:
    bags = texts.words.compact()
    equal = bags.counts.new_ones(bags.n_words)
    view = smoothed(bags, equal, latent_semantics(bags, equal, RANK, random), 1.0)
    if meanings := Meanings.of(texts, None):
        view = normalize(torch.cat([meanings.rows, meanings.evidence * view], 1))
        wording = meanings.wording.weighted(meanings.wording.counts * (WITH_VECTORS.wording * meanings.evidence))
    else:
        wording = wording_of(bags)
    return nearest_neighbours(view, wording, min(1 + NEIGHBOURS, len(view)), random)[:, 1:]


def _entropy(counts: Tensor) -> Tensor:
    shares = counts / counts.sum(-1, keepdim=True).clamp_min(1)
    return -torch.xlogy(shares, shares).sum(-1)
