"""Training on a GPU beside the CPU of the same machine, from count matrices.

With the counts already in `--counts`, this needs only torch, SciPy and scikit-learn, so they can be made on one machine
and trained on another.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median

import numpy as np
from scipy.sparse import csr_array
from tables import print_table

# The corpus, every how manyth of its texts, the preset and the number of topics.
FITS = {
    "small": ("tagmynews", 11, "default", 20),
    "tagmynews": ("tagmynews", 1, "default", 20),
    "googlenews": ("googlenews", 1, "default", 150),
    "uci_422k": ("uci_422k", 1, "default", 50),
    "paper": ("stackoverflow", 10, "paper", 20),
}
SEEDS = (0, 1, 2, 0)  # The last shows whether a fit repeats.


def write_counts(name, path):
    from corpora import CASES, UCI_422K

    from nqtm import NQTM
    from nqtm.text.preprocess import preprocess

    key, step, preset, _ = FITS[name]
    case = (CASES | {"uci_422k": UCI_422K})[key]
    texts, labels = (column[::step] for column in case.read())
    corpus = preprocess(texts, NQTM(preset=preset).text_settings())
    label_of = dict(zip(texts, labels.rank("dense"), strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(
        path,
        title=case.title,
        labels=[label_of[text] for text in corpus.texts],
        **{part: getattr(corpus.counts, part) for part in ("data", "indices", "indptr", "shape")},
    )


def measure(name, path, device_name, threads):
    """The seconds of a process's first fit and of its later ones, the mean NMI, the GPU's GB, and if it repeats."""
    import torch
    from sklearn.metrics import normalized_mutual_info_score

    from nqtm.model.fitting import fit_network
    from nqtm.model.presets import PRESETS

    torch.set_num_threads(threads)
    _, _, preset, n_topics = FITS[name]
    stored, device = np.load(path), torch.device(device_name)
    counts = csr_array((stored["data"], stored["indices"], stored["indptr"]), tuple(stored["shape"]))
    seconds, agreements, weights = [], [], []
    for seed in SEEDS:
        start = time.perf_counter()
        encoder = fit_network(counts, n_topics, PRESETS[preset], seed, device).encoder
        seconds.append(time.perf_counter() - start)
        agreements.append(normalized_mutual_info_score(stored["labels"], encoder.likeliest(counts)[0]))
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
        f"`{preset}`, {stored['title']}, {stored['shape'][0]:,} texts, K {n_topics}",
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
