"""NVDM (Miao, Yu and Blunsom 2016), GSM (Miao, Grefenstette and Blunsom 2017), ProdLDA (Srivastava and Sutton 2017)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, softplus

from nqtm.evaluation.baselines.neural import HIDDEN, Autoencoder, Linear, log_frequencies, softmax_likelihood
from nqtm.evaluation.baselines.problem import Fit, Problem
from nqtm.model.bags import Bags, Rows
from nqtm.model.network import EPSILON, normalise


class NVDM(Autoencoder):
    """The latent vector itself weighs the topics."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.beta = Linear(self.corpus.n_words, problem.n_topics, self.random).weight
        self.background = nn.Parameter(log_frequencies(problem.counts).to(self.random.device))

    def hidden(self, texts: Bags) -> Tensor:
        return torch.tanh(self.first(texts))

    def log_likelihood(self, texts: Bags, z: Tensor) -> Tensor:
        return softmax_likelihood(texts, z, self.beta, self.background)

    def topics(self) -> Tensor:
        return self.beta.T


class GSM(Autoencoder):
    """A true mixture: a softmax of the latent vector weighs topics that are distributions over words."""

    epochs = 60  # Its steps are cheap, and its topics part slowly.
    DIVERSITY = 0.1

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.mixing = Linear(problem.n_topics, problem.n_topics, self.random)
        self.topic_vectors = nn.Parameter(self.random.normal(problem.n_topics, 64))
        self.word_vectors = Linear(self.corpus.n_words, 64, self.random).weight

    def hidden(self, texts: Bags) -> Tensor:
        return self.dropout(torch.relu(self.first(texts)), 0.2)

    def shares(self, z: Tensor) -> Tensor:
        return torch.softmax(self.mixing(z), 1)

    def log_likelihood(self, texts: Bags, z: Tensor) -> Tensor:
        mixed = embedding(texts.texts, self.shares(z)) * embedding(texts.words, self.topics().T)
        return texts.counts @ (mixed.sum(1) + 1e-12).log()

    def extra_loss(self, rows: Rows, mean: Tensor) -> Tensor:
        """The angles between topics should be wide, and alike."""
        directions = normalize(self.topic_vectors)
        angles = (directions @ directions.T).abs().clamp_max(1 - 1e-6).acos()
        return self.DIVERSITY * (angles.var() - angles.mean())

    def topics(self) -> Tensor:
        return (self.topic_vectors @ self.word_vectors.T).softmax(1)


class ProdLDA(Autoencoder):
    """A product of experts, under a Gaussian that stands for a Dirichlet prior with α = 1."""

    epochs = 90  # After 30, many of its topics still mix two subjects.
    learning_rate = 0.01
    momentum = 0.99
    DROPOUT = 0.2

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.second = Linear(HIDDEN, HIDDEN, self.random)
        self.log_variance = Linear(HIDDEN, problem.n_topics, self.random)
        self.shifts = nn.Parameter(torch.zeros(2, problem.n_topics, device=self.random.device))
        self.beta = Linear(self.corpus.n_words, problem.n_topics, self.random).weight
        self.background = nn.Parameter(torch.zeros(self.corpus.n_words, device=self.random.device))
        self.prior_variance = 1 - 1 / problem.n_topics

    def hidden(self, texts: Bags) -> Tensor:
        return self.dropout(softplus(self.second(softplus(self.first(texts)))), self.DROPOUT)

    def posterior(self, texts: Bags) -> tuple[Tensor, Tensor]:
        mean, log_variance = super().posterior(texts)
        return normalise(mean) + self.shifts[0], normalise(log_variance) + self.shifts[1]

    def log_likelihood(self, texts: Bags, z: Tensor) -> Tensor:
        # The batch normalisation of θβ, from the K × K covariance of θ.
        theta = self.dropout(self.shares(z), self.DROPOUT)
        centred = theta - theta.mean(0)
        variance = (self.beta @ (centred.T @ centred / len(centred)) * self.beta).sum(1, keepdim=True)
        return softmax_likelihood(texts, centred, self.beta * (variance + EPSILON).rsqrt(), self.background)

    def topics(self) -> Tensor:
        return self.beta.T


def nvdm(problem: Problem) -> Fit:
    return NVDM(problem).fit()


def gsm(problem: Problem) -> Fit:
    return GSM(problem).fit()


def prodlda(problem: Problem) -> Fit:
    return ProdLDA(problem).fit()
