"""What the neural baselines share: a Gaussian encoder of word counts, a softmax over words, and the training loop.

N texts, V words, K topics, H hidden units.
"""

import math
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from nqtm.evaluation.baselines.problem import Fit, Problem
from nqtm.model.bags import Bags, Rows
from nqtm.model.device import Randomness, resolve_device

HIDDEN = 128
BATCH = 512
LEAST_STEPS = 500  # A small corpus gets more epochs.
COOLING = 0.4  # Over this last share of the epochs, the learning rate falls to 0.
_CACHED_LOGITS = 2**17  # As many as stay in a core's cache.


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, random: Randomness) -> None:
        super().__init__()
        self.weight = nn.Parameter((2 * random.uniform(inputs, outputs) - 1) * math.sqrt(6 / (inputs + outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs, device=random.device))

    def forward(self, values: Bags | Tensor) -> Tensor:
        return values @ self.weight + self.bias


class Autoencoder(nn.Module):
    """A variational autoencoder of word counts. A model adds its layers, `hidden`, `log_likelihood` and `topics`."""

    epochs = 30
    learning_rate = 0.005
    momentum = 0.9

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.random = Randomness(problem.seed, resolve_device(problem.device))
        self.corpus = Bags.of(problem.counts, self.random.device)
        self.first = Linear(self.corpus.n_words, HIDDEN, self.random)
        self.mean = Linear(HIDDEN, problem.n_topics, self.random)
        self.log_variance = Linear(HIDDEN, problem.n_topics, self.random)
        nn.init.zeros_(self.log_variance.weight)
        self.prior_variance = 1.0

    def hidden(self, texts: Bags) -> Tensor:
        """N × H"""
        raise NotImplementedError

    def log_likelihood(self, texts: Bags, z: Tensor) -> Tensor:
        """Of all the texts' words, given each text's latent vector."""
        raise NotImplementedError

    def topics(self) -> Tensor:
        """K × V"""
        raise NotImplementedError

    def shares(self, z: Tensor) -> Tensor:
        return z.softmax(1)

    def posterior(self, texts: Bags) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(texts)
        return self.mean(hidden), self.log_variance(hidden)

    def extra_loss(self, rows: Rows, mean: Tensor) -> Tensor:
        """What a model minimises beside the bound, for these texts of the corpus and their posterior means."""
        return mean.new_zeros(())

    def after_epoch(self) -> None:
        pass

    def loss(self, rows: Rows) -> Tensor:
        texts = self.corpus.take(rows)
        mean, log_variance = self.posterior(texts)
        z = mean + (log_variance / 2).exp() * self.random.normal(*mean.shape)
        log_ratio = log_variance - math.log(self.prior_variance)
        divergence = (log_ratio.exp() + mean.square() / self.prior_variance - 1 - log_ratio).sum() / 2
        return (divergence - self.log_likelihood(texts, z)) / len(rows) + self.extra_loss(rows, mean)

    def dropout(self, values: Tensor, rate: float) -> Tensor:
        return values * (self.random.uniform(*values.shape) >= rate) / (1 - rate) if self.training else values

    def fit(self) -> Fit:
        optimiser = torch.optim.Adam(self.parameters(), self.learning_rate, (self.momentum, 0.999), fused=True)
        n_texts = len(self.corpus)
        n_batches = math.ceil(n_texts / BATCH)
        n_epochs = max(self.epochs, math.ceil(LEAST_STEPS / n_batches))
        for epoch in range(n_epochs):
            optimiser.param_groups[0]["lr"] = self.learning_rate * min(1, (1 - epoch / n_epochs) / COOLING)
            for rows in np.array_split(self.random.sample(n_texts, n_texts), n_batches):
                optimiser.zero_grad()
                torch.autograd.backward(self.loss(rows))
                optimiser.step()
            self.after_epoch()
        self.eval()
        with torch.no_grad():
            shares = self.shares(self.posterior(self.corpus)[0])
            return Fit(self.topics().numpy(force=True), shares.numpy(force=True))


def log_frequencies(counts: csr_array) -> Tensor:
    """Where a decoder's bias starts, so that no topic is spent on the common words."""
    totals = counts.sum(0) + 1
    return torch.tensor(np.log(totals / totals.sum()), dtype=torch.float32)


def softmax_likelihood(texts: Bags, z: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Σ counts · log softmax(z weightᵀ + bias), for a `weight` of V × K."""
    likelihood: Tensor = _SoftmaxLikelihood.apply(z, weight, bias, texts)  # type: ignore[no-untyped-call]
    return likelihood


class _SoftmaxLikelihood(torch.autograd.Function):
    """Nearly all the time goes here. Autograd would write several N × V tables to memory; this one stays in cache."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, weight: Tensor, bias: Tensor, texts: Bags) -> Tensor:
        total, d_z, d_weight, d_bias = z.new_zeros(()), *map(torch.zeros_like, (z, weight, bias))
        at_once = len(texts) if z.is_cuda else max(32, _CACHED_LOGITS // texts.n_words)
        lengths = texts.row_sums()
        for rows, part in texts.batches(at_once):
            p = torch.addmm(bias, z[rows], weight.T).softmax(1)
            cells = part.texts * part.n_words + part.words
            total += part.counts @ p.take(cells).clamp_min(1e-30).log()
            gradient = p.mul_(-lengths[rows, None])
            gradient.view(-1).scatter_add_(0, cells, part.counts)
            d_z[rows] = gradient @ weight
            d_weight.addmm_(gradient.T, z[rows])
            d_bias += gradient.sum(0)
        ctx.save_for_backward(d_z, d_weight, d_bias)
        return total

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * upstream[0] for gradient in ctx.saved_tensors), None
