"""The collapsed decoder: NQTM's loss and its exact gradients, with nothing of size texts × words.

θq is always a row of the codebook, so the decoder has only B different outputs. Autograd through those B rows would
give all the texts of a code one gradient, from which the encoder learns nothing, so the backward pass is by hand.
"""

from typing import Any

import torch
from torch import Tensor

from nqtm.model.bags import Bags
from nqtm.model.network import EPSILON, Network

NEGATIVE_WORDS = 20  # of each topic
ALMOST_ONE = 1 - 1e-6  # A tiny vocabulary can give one word all the probability.


def collapsed_loss(network: Network, batch: Bags, theta: Tensor, negatives: bool) -> Tensor:
    """The mean loss of a batch whose θe is `theta`."""
    codes, quantization = network.quantize(theta)
    decoding: Tensor = _Decoding.apply(  # type: ignore[no-untyped-call]
        theta, network.beta, network.decoder_shift, network.codebook.detach(), codes, batch, negatives
    )
    return decoding + quantization


def expected_negatives(beta: Tensor, codebook: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """How often each code draws each topic's top words, in K − 2 draws among the topics other than its own.

    Returns the S = K · M top words, their expected counts (B × S), and how many of the S places hold the same word.
    """
    n_topics = len(beta)
    top = beta.topk(min(NEGATIVE_WORDS, beta.shape[1]), sorted=False).indices
    words = top.flatten()
    holds = torch.zeros_like(beta).scatter_(1, top, 1.0).index_select(1, words)  # K × S
    holders = holds.sum(0)
    return words, (holders - holds[codebook.argmax(1)]) * ((n_topics - 2) / (n_topics - 1)), holders


class _Decoding(torch.autograd.Function):
    """The gradients come with the loss, while their tables are still in the cache. They are N times too large."""

    @staticmethod
    def forward(
        ctx: Any,
        theta: Tensor,
        beta: Tensor,
        shift: Tensor,
        codebook: Tensor,
        codes: Tensor,
        batch: Bags,
        negatives: bool,
    ) -> Tensor:
        n_texts, n_codes = len(batch), len(codebook)
        lengths = batch.row_sums()  # N
        sizes = lengths.new_zeros(n_codes).scatter_add_(0, codes, torch.ones_like(lengths))  # B
        shares = sizes / n_texts

        normalised = (codebook - shares @ codebook) @ beta  # B × V
        scratch = normalised.square()
        scale = (shares @ scratch + EPSILON).rsqrt()  # V
        normalised *= scale
        p = torch.add(normalised, shift, out=scratch).softmax(1)
        cells = codes[batch.texts] * batch.n_words + batch.words
        loss = -batch.counts @ p.take(cells).clamp_min(1e-30).log()

        # A text's gradient at its logits is mass · p − its counts + push, where push is zero but at the top words.
        scaled_beta = (beta * scale).T.contiguous()  # V × K
        mass = lengths
        code_mass = lengths.new_zeros(n_codes).scatter_add_(0, codes, lengths)
        if negatives:
            words, expected, holders = expected_negatives(beta, codebook)
            p_top = p.index_select(1, words).clamp_max_(ALMOST_ONE)  # B × S
            loss -= sizes @ (expected * (1 - p_top).log_()) @ holders.reciprocal()
            push = expected * p_top / (1 - p_top)
            push_once = push / holders
            pushed = push_once.sum(1)
            mass, code_mass = mass - pushed[codes], code_mass - sizes * pushed
        # B × V: the sum over each code's texts. A GPU adds in any order, so only whole numbers are scattered.
        gradient = torch.zeros_like(p)
        gradient.view(-1).scatter_add_(0, cells, -batch.counts)
        gradient.addcmul_(p, code_mass[:, None])
        if negatives:
            # A word in several places is written several times, with the same value.
            gradient.index_copy_(1, words, gradient.index_select(1, words).addcmul_(push, sizes[:, None]))

        d_shift = gradient.sum(0)
        along = torch.mul(gradient, normalised, out=scratch).sum(0)
        through_norm = torch.addcmul(d_shift / n_texts, normalised, along / n_texts, out=scratch)  # B × V
        d_beta = (codebook.T @ gradient.addcmul_(through_norm, sizes[:, None], value=-1)).mul_(scale)
        by_code = -(through_norm @ scaled_beta)  # B × K
        if negatives:
            by_code += push_once @ scaled_beta[words]
        d_theta = mass[:, None] * (p @ scaled_beta)[codes] + by_code[codes] - batch @ scaled_beta  # N × K

        ctx.save_for_backward(d_theta, d_beta, d_shift)
        return loss / n_texts

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        factor = upstream[0] / len(ctx.saved_tensors[0])
        return *(gradient * factor for gradient in ctx.saved_tensors), None, None, None, None
