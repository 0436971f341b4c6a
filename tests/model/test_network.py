import json

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from nqtm.inference.encoder import Inputs
from nqtm.model.bags import Bags, Texts
from nqtm.model.collapsed import collapsed_loss
from nqtm.model.dense import dense_counts, dense_negatives, dense_step
from nqtm.model.device import Randomness
from nqtm.model.network import Network

CPU = torch.device("cpu")


def gradients(network, loss):
    names, weights = zip(*network.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, weights), strict=True))


@pytest.mark.parametrize("sparse", [False, True])
def test_one_step_equals_the_authors_program(oracles, sparse):
    oracle = json.loads((oracles / "nqtm_step.json").read_text())
    network = Network(30, 5, Randomness(0, CPU), hidden=8)
    network.load_state_dict({name: torch.tensor(values) for name, values in oracle["weights"].items()})
    counts = torch.tensor(oracle["counts"], dtype=torch.float32)

    theta = network.logits(Bags.of(csr_array(counts.numpy()), CPU) if sparse else counts).softmax(1)
    step = dense_step(network, counts, theta, torch.tensor(oracle["negative_counts"]))

    found = {"theta_e": theta, **step._asdict(), **gradients(network, step.loss)}
    expected = oracle | oracle["gradients"]
    assert len(found) == 14
    for name, values in found.items():
        np.testing.assert_allclose(values.detach(), expected[name], rtol=0, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("negatives", [False, True])
@pytest.mark.parametrize(("n_topics", "identity"), [(2, True), (7, True), (7, False), (90, True)])
def test_the_collapsed_decoder_has_the_dense_loss_and_gradients(bags, n_topics, identity, negatives):
    random = Randomness(1, CPU)
    network = Network(bags.n_words, n_topics, random, identity_codebook=identity).double()
    with torch.no_grad():
        for weights in network.parameters():
            weights += 0.05 * random.normal(*weights.shape)
    batch = bags.take(np.arange(64))  # With 90 topics, some codes have no text.
    batch = batch.weighted(batch.counts.double())
    counts = dense_counts(batch)

    theta = network.logits(counts).softmax(1)
    dense = dense_step(network, counts, theta, dense_negatives(network, theta) if negatives else None).loss
    collapsed = collapsed_loss(network, batch, network.logits(batch).softmax(1), negatives)

    torch.testing.assert_close(collapsed, dense, rtol=0, atol=1e-9)
    torch.testing.assert_close(gradients(network, 3 * collapsed), gradients(network, 3 * dense), rtol=0, atol=1e-9)


def test_the_frozen_encoder_answers_as_if_the_corpus_were_one_batch(planted, bags, monkeypatch):
    monkeypatch.setattr("nqtm.model.network.FREEZING_BATCH", 64)
    network = Network(bags.n_words, 6, Randomness(0, CPU))
    with torch.no_grad():
        network.encoder_shift += torch.arange(6) / 10
        network.w1 *= 10
        expected = network.logits(bags).softmax(1)

    ((_, theta, _),) = network.frozen(Texts(bags)).distributions(Inputs(planted()[0]))

    np.testing.assert_allclose(theta, expected, atol=1e-5)
    assert network.assign(Texts(bags)).tolist() == expected.argmax(1).tolist()
