import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch.utils._python_dispatch import TorchDispatchMode

from nqtm import InputError
from nqtm.model.bags import Bags, Texts
from nqtm.model.collapsed import collapsed_loss
from nqtm.model.device import Randomness, resolve_device
from nqtm.model.fitting import fit_network, fit_where_it_fits
from nqtm.model.network import Network
from nqtm.model.presets import PRESETS, Schedule
from nqtm.model.training import Adam, Trainer

CPU = torch.device("cpu")
DEFAULT = PRESETS["default"]
SCHEDULES = [DEFAULT.lesson, DEFAULT.training, PRESETS["paper"].training]


def trainer(counts, schedule, device=CPU, n_topics=4, **options):
    corpus, random = Bags.of(counts, device), Randomness(0, device)
    targets = random.integers(n_topics, len(corpus)) if schedule.teacher_weight else None
    return Trainer(Network(corpus.n_words, n_topics, random), Texts(corpus), schedule, random, targets, **options)


class Watch(TorchDispatchMode):
    """Records every operation, with its input tensors' devices and its output's size."""

    def __init__(self):
        super().__init__()
        self.devices, self.largest = set(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.devices |= {part.device.type for part in args if isinstance(part, torch.Tensor) and part.dim()}
        self.largest = max(self.largest, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_step_passes_nothing_between_the_host_and_the_device(planted, schedule):
    """The meta device has no values, so anything that reads one back raises."""
    on_meta = trainer(planted()[0], replace(schedule, batch_size=200), torch.device("meta"))
    steps = on_meta.steps(on_meta.n_epochs - 1)
    next(steps)  # The first also sends the epoch's order.
    with Watch() as watch:
        losses = list(steps)
    assert len(losses) == 2
    assert watch.devices == {"meta"}
    with pytest.raises(RuntimeError, match="meta"):
        float(losses[0])


def test_a_step_builds_nothing_of_size_texts_by_words(planted):
    counts, _ = planted(n_texts=1000, words_per_topic=500)
    with Watch() as watch:
        list(trainer(counts, DEFAULT.training).steps(0))
    assert watch.largest == counts.shape[1] * 100  # the first layer


def test_the_batch_is_halved_until_it_fits_in_memory(planted):
    trained = []

    def cramped(network, batch, theta, negatives):
        if len(batch) > 60:
            raise torch.OutOfMemoryError
        trained.append(len(batch))
        return collapsed_loss(network, batch, theta, negatives)

    history = (training := trainer(planted()[0], Schedule(0.002, 200, epochs=3), topic_loss=cramped)).run("Training")

    assert trained == [50] * 36
    assert training.setbacks == ["Training ran out of memory, and went on with batches of 50."]
    assert [epoch.epoch for epoch in history] == [1, 2, 3]


def test_memory_that_no_batch_fits_in_is_an_error(planted):
    def full(*arguments):
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        trainer(planted()[0], Schedule(0.002, 200), topic_loss=full).run("")


@pytest.mark.parametrize(("preset", "with_negatives"), [("paper", range(150, 200)), ("qtm", []), ("vq-vae", [])])
def test_the_papers_schedule_trains_also_on_less_than_a_batch(planted, preset, with_negatives):
    asked = []

    def record(network, batch, theta, negatives):
        asked.append(negatives)
        return theta.square().sum()

    trainer(planted(n_texts=20)[0], PRESETS[preset].training, topic_loss=record).run("")

    assert len(asked) == 200
    assert np.flatnonzero(asked).tolist() == list(with_negatives)


def test_the_papers_loss_alone_finds_planted_topics(planted):
    counts, truth = planted()
    preset = replace(PRESETS["paper"], training=replace(PRESETS["paper"].training, epochs=60))
    fitted = fit_network(counts, 4, preset, 0, CPU)
    assert adjusted_rand_score(truth, fitted.encoder.likeliest(counts)[0]) > 0.7
    assert fitted.history[-1].tu > 0.95
    assert all(math.isfinite(epoch.loss) for epoch in fitted.history)


def test_training_needs_only_torch_and_numpy():
    script = """
import sys, types
for name in "scipy sklearn polars pandas pyarrow nltk rich pydantic safetensors".split():
    sys.modules[name] = None
import numpy as np, torch
from nqtm.model.fitting import fit_network
from nqtm.model.presets import PRESETS
words = np.arange(40).repeat(2) % 2 * 10 + np.random.default_rng(0).integers(5, size=80) + np.tile([0, 5], 40)
counts = types.SimpleNamespace(indptr=np.arange(0, 81, 2), indices=words, data=np.ones(80), shape=(40, 20))
beta = fit_network(counts, 2, PRESETS["default"], 0, torch.device("cpu")).beta
print(sorted(beta.argmax(1) // 10), "torch._dynamo" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "[np.int64(0), np.int64(1)] False\n", result.stderr


@pytest.mark.parametrize(("name", "cause"), [("cuda:99", "is not there"), ("gpu", "unknown"), ("meta", "unknown")])
def test_a_device_that_is_not_there_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        resolve_device(name)


@pytest.fixture
def card(monkeypatch):
    """Pretends that there is a card, on which a sum works unless an error is put into the list."""
    errors, ones = [], torch.ones

    def on_the_card(size, device):
        if errors:
            raise errors[0]
        return ones(size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", on_the_card)
    return errors


def test_auto_takes_cuda_where_there_is_one(card, monkeypatch, caplog):
    assert resolve_device("auto").type == "cuda"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (resolve_device("auto").type, caplog.text) == ("cpu", "")


def test_a_card_that_torch_has_no_kernels_for_is_passed_over_or_refused(card, caplog):
    card.append(RuntimeError("CUDA error: no kernel image is available\nand advice"))
    assert resolve_device("auto").type == "cpu"
    assert (
        "Training on the CPU, since torch cannot use the GPU (CUDA error: no kernel image is available)." in caplog.text
    )
    with pytest.raises(InputError, match="no kernel image"):
        resolve_device("cuda")


def test_a_fit_that_a_card_has_no_room_for_is_made_on_the_cpu_and_says_so(planted):
    def fit(device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError
        return fit_network(planted(n_texts=60)[0], 4, DEFAULT, 0, device)

    assert fit_where_it_fits(fit, CPU).setbacks == []
    assert fit_where_it_fits(fit, torch.device("cuda")).setbacks == [
        "cuda ran out of memory, so the model was trained on the CPU."
    ]


def test_the_update_is_that_of_torchs_adam(bags):
    ours, theirs = (Network(bags.n_words, 4, Randomness(0, CPU)) for _ in range(2))
    update, reference = Adam(ours), torch.optim.Adam(theirs.parameters(), 0.01, fused=True)
    for _ in range(3):
        update.descend(collapsed_loss(ours, bags, ours.logits(bags).softmax(1), True), 0.01)
        reference.zero_grad()
        collapsed_loss(theirs, bags, theirs.logits(bags).softmax(1), True).backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
