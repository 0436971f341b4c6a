"""The topic memory network (Zeng et al. 2018): a neural topic model, and a classifier that looks its topics up."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding, pad

from nqtm.evaluation.baselines.neural import HIDDEN, Autoencoder, Linear, log_frequencies, softmax_likelihood
from nqtm.evaluation.baselines.problem import Fit, Problem
from nqtm.model.bags import Bags, Rows

MEMORY = 32
FILTERS = 16  # Of each length.
FILTER_LENGTHS = (1, 2, 3)
SPARSITY = 0.75  # The share of the topics' weights that an L1 penalty is to hold near 0.
NEAR_ZERO = 0.01
MOST_PENALTY = 1e-3  # A small vocabulary cannot be that sparse, and a penalty without bound would wipe out its topics.


class TMN(Autoencoder):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert problem.vectors is not None and problem.supervision is not None
        random, n_topics, n_words = self.random, problem.n_topics, self.corpus.n_words
        self.second = Linear(HIDDEN, HIDDEN, random)
        self.generator = nn.ModuleList(Linear(n_topics, n_topics, random) for _ in range(4))
        self.beta = Linear(n_words, n_topics, random).weight
        self.background = nn.Parameter(log_frequencies(problem.counts).to(random.device))
        self.penalty = 1e-4

        self.sequences = Bags.of(problem.supervision.sequences, random.device)
        self.labels = torch.tensor(problem.supervision.labels, device=random.device)
        self.vectors = torch.tensor(problem.vectors, dtype=torch.float32, device=random.device)
        self.embed = Linear(problem.vectors.shape[1], MEMORY, random)
        self.source = Linear(n_words, MEMORY, random)
        self.target = Linear(n_topics, MEMORY, random)
        self.combine = Linear(MEMORY, MEMORY, random)
        self.filters = nn.ModuleList(Linear(length * MEMORY, FILTERS, random) for length in FILTER_LENGTHS)
        self.classify = Linear(FILTERS * len(FILTER_LENGTHS), int(problem.supervision.labels.max()) + 1, random)

    def hidden(self, texts: Bags) -> Tensor:
        first: Tensor = self.first(texts)
        return first + torch.relu(self.second(first.relu()))

    def mixture(self, z: Tensor) -> Tensor:
        generated = z
        for layer in self.generator:
            generated = layer(generated).tanh()
        return z + generated

    def shares(self, z: Tensor) -> Tensor:
        return self.mixture(z).softmax(1)

    def log_likelihood(self, texts: Bags, z: Tensor) -> Tensor:
        return softmax_likelihood(texts, self.mixture(z), self.beta, self.background)

    def topics(self) -> Tensor:
        return self.beta.T.softmax(1)

    def extra_loss(self, rows: Rows, mean: Tensor) -> Tensor:
        labels = self.labels[torch.as_tensor(rows, device=mean.device)]
        logits = self.classes(self.sequences.take(rows), self.mixture(mean))
        mistakes = cross_entropy(logits, labels, ignore_index=-1, reduction="sum") / len(rows)
        return mistakes + self.penalty * self.beta.abs().sum()

    def after_epoch(self) -> None:
        sparsity = float((self.beta.abs() < NEAR_ZERO).float().mean())
        self.penalty = min(self.penalty * 4 ** (SPARSITY - sparsity), MOST_PENALTY)

    def classes(self, texts: Bags, mixture: Tensor) -> Tensor:
        """Each word is matched with the topics, and a convolutional network reads the words with what they recall."""
        words = self.embed(embedding(texts.words, self.vectors)).relu()  # tokens × MEMORY
        matches = words @ self.source(self.topics()).relu().T  # tokens × K
        recalled = self.target(matches + embedding(texts.texts, mixture)).relu()
        words = self.combine(words + recalled).relu()
        ahead = [
            pad(words, (0, 0, 0, step))[step:] * (pad(texts.texts, (0, step), value=-1)[step:] == texts.texts)[:, None]
            for step in range(max(FILTER_LENGTHS))
        ]
        windows = (torch.cat(ahead[:length], 1) for length in FILTER_LENGTHS)
        features = torch.cat([layer(window) for layer, window in zip(self.filters, windows, strict=True)], 1)
        places = texts.texts[:, None].expand_as(features)
        # The zeros that the maximum starts from do the work of a ReLU.
        pooled = features.new_zeros(len(texts), features.shape[1]).scatter_reduce(0, places, features, "amax")
        logits: Tensor = self.classify(pooled)
        return logits


def tmn(problem: Problem) -> Fit:
    return TMN(problem).fit()
