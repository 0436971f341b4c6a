"""Training on a GPU beside the CPU of the same machine, from count matrices.

With the counts already in `--counts`, this needs only torch and NumPy, so they can be made on one machine and
trained on another.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median
from types import SimpleNamespace

import numpy as np
from tables import print_table

# The corpus, every how manyth of its texts, the preset and the number of topics.
FITS = {
    "small": ("tagmynews", 11, "default", 20),
    "tagmynews": ("tagmynews", 1, "default", 20),
    "googlenews": ("googlenews", 1, "default", 150),
    "uci_422k": ("uci_422k", 1, "default", 50),
    "paper": ("stackoverflow", 10, "paper", 20),
}
PARTS = ("data", "indices", "indptr", "shape")  # of a sparse matrix
SEEDS = (0, 1, 2, 0)  # The last shows whether a fit repeats.


def write_counts(name, path):
    from corpora import CASES, UCI_422K

    from nqtm import NQTM
    from nqtm.inference.predictor import inputs_of
    from nqtm.text.preprocess import preprocess

    key, step, preset, _ = FITS[name]
    case = (CASES | {"uci_422k": UCI_422K})[key]
    texts, labels = (column[::step] for column in case.read())
    corpus = preprocess(texts, NQTM(preset=preset).text_settings())
    label_of = dict(zip(texts, labels.rank("dense"), strict=True))
    inputs = inputs_of(corpus.counts, corpus.tokens if preset == "default" else None)
    matrices = {"counts": inputs.counts} | ({} if inputs.forms is None else {"forms": inputs.forms})
    arrays = {f"{name}.{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in PARTS}
    if inputs.forms is not None:
        arrays["vectors"] = inputs.vectors.astype(np.float16)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, title=case.title, labels=[label_of[text] for text in corpus.texts], **arrays)


def read_inputs(stored):
    from nqtm.inference.encoder import Inputs

    def matrix(name):
        return SimpleNamespace(**{part: stored[f"{name}.{part}"] for part in PARTS[:3]}, shape=shape(name))

    def shape(name):
        return tuple(stored[f"{name}.shape"].tolist())

    if "vectors" not in stored:
        return Inputs(matrix("counts"))
    return Inputs(matrix("counts"), matrix("forms"), stored["vectors"].astype(np.float32))


def topics_of(encoder, inputs):
    """The encoder's answers by torch, since prediction itself needs SciPy."""
    import torch
    from torch.nn.functional import softplus

    from nqtm.model.bags import Texts

    layers = SimpleNamespace(**{name: torch.tensor(part) for name, part in vars(encoder).items() if part is not None})
    texts = Texts.of(inputs, torch.device("cpu"))
    hidden = texts.words @ layers.w1 + layers.b1 + (0 if encoder.w0 is None else texts.meanings() @ layers.w0)
    return (softplus(softplus(hidden) @ layers.w2 + layers.b2) @ layers.w3 + layers.b3).argmax(1).numpy()


def nmi(one, other):
    def entropy(values):
        shares = np.unique(values, return_counts=True)[1] / len(values)
        return -shares @ np.log(shares)

    return 2 - 2 * entropy(one * (other.max() + 1) + other) / (entropy(one) + entropy(other))


def measure(name, path, device_name, threads):
    """The seconds of a process's first fit and of its later ones, the mean NMI, the GPU's GB, and if it repeats."""
    import torch

    from nqtm.model.fitting import fit_network
    from nqtm.model.presets import PRESETS

    torch.set_num_threads(threads)
    _, _, preset, n_topics = FITS[name]
    stored, device = np.load(path), torch.device(device_name)
    inputs = read_inputs(stored)
    seconds, agreements, weights = [], [], []
    for seed in SEEDS:
        start = time.perf_counter()
        encoder = fit_network(inputs, n_topics, PRESETS[preset], seed, device).encoder
        seconds.append(time.perf_counter() - start)
        agreements.append(nmi(stored["labels"], topics_of(encoder, inputs)))
        weights.append(encoder.w1.tobytes())
    peak = torch.cuda.max_memory_allocated(device) / 1e9 if device.type == "cuda" else 0
    return seconds[0], median(seconds[1:]), fmean(agreements[:-1]), peak, weights[0] == weights[-1]


def in_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def row(name, options):
    path = options.counts / f"{name}.npz"
    stored, (_, _, preset, n_topics) = np.load(path), FITS[name]
    cpu, gpu = (in_new_process(name, path, device, options.threads) for device in ("cpu", options.device))
    return [
        f"`{preset}`, {stored['title']}, {len(stored['labels']):,} texts, K {n_topics}",
        *(f"{cpu[part]:.1f} s / {gpu[part]:.1f} s = {cpu[part] / gpu[part]:.1f}×" for part in (0, 1)),
        f"{cpu[2]:.3f} / {gpu[2]:.3f}",
        f"{gpu[3]:.1f} GB",
        " / ".join("yes" if repeats else "no" for repeats in (cpu[4], gpu[4])),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=Path, required=True, help="a folder of count matrices, made if missing")
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--device", default="cuda", help="'none' only makes the counts")
    parser.add_argument("--threads", type=int, default=2, help="of the CPU")
    options = parser.parse_args()

    for name in options.fits:
        if not (path := options.counts / f"{name}.npz").exists():
            write_counts(name, path)
    if options.device != "none":
        header = ["Fit", "First fit, CPU / GPU", "Later fits", "NMI", "GPU memory", "Repeats"]
        title = f"{options.device} beside {options.threads} threads of the CPU"
        print_table(title, header, (row(name, options) for name in options.fits))


if __name__ == "__main__":
    main()
