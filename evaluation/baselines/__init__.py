"""The models that the paper compares NQTM with, behind one interface: a `Problem` goes in, and a `Fit` comes out."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from nqtm.errors import InputError, require_extra
from nqtm.evaluation.baselines.problem import Fit, Problem

__all__ = ["BASELINES", "Baseline", "Fit", "Problem", "fit_baseline"]


@dataclass(frozen=True)
class Baseline:
    title: str
    module: str
    library: str = ""  # What it needs of the extra "baselines".
    neural: bool = False  # It can train on a GPU.
    needs_vectors: bool = False
    supervised: bool = False  # It needs labels, and the order of the words.

    @property
    def module_name(self) -> str:
        return f"{__name__}.{self.module}"

    def check(self) -> None:
        if self.library:
            require_extra("baselines", self.library, self.title)

    def load(self) -> Callable[[Problem], Fit]:
        """Importing can take seconds, so it is apart from fitting, which is timed."""
        self.check()
        fit: Callable[[Problem], Fit] = getattr(import_module(self.module_name), self.title.lower())
        return fit


BASELINES = {
    baseline.title.lower(): baseline
    for baseline in (
        Baseline("LDA", "lda", "tomotopy"),
        Baseline("BTM", "btm", "bitermplus"),
        Baseline("DMM", "dmm", "numba"),
        Baseline("GPUDMM", "dmm", "numba", needs_vectors=True),
        Baseline("SeaNMF", "seanmf"),
        Baseline("NVDM", "autoencoders", neural=True),
        Baseline("GSM", "autoencoders", neural=True),
        Baseline("ProdLDA", "autoencoders", neural=True),
        Baseline("TMN", "tmn", neural=True, needs_vectors=True, supervised=True),
    )
}


def fit_baseline(name: str, problem: Problem) -> Fit:
    if name not in BASELINES:
        raise InputError(f"There is no baseline {name!r}: choose from {', '.join(BASELINES)}.")
    return BASELINES[name].load()(problem)
