"""Whether a candidate takes the champion's place: a pure function from scores to a decision."""

from collections.abc import Iterator
from dataclasses import dataclass

from nqtm.evaluation.comparison import Comparison, Quality
from nqtm.evaluation.surge import Surge

# A candidate is worse below this share of the champion's completion, or after these drops.
COMPLETION = 0.85
NOISE = 0.05
NPMI_DROP = 0.1
TU_DROP = 0.15

FEWEST = 200  # headlines, seen and new, to tell a flood by
FLOOD = 0.06  # of the window
VARIED = 4  # topics
ONE_SUBJECT_FLOOD = 0.2  # of the window, in fewer topics than that
NO_STRUCTURE = 0.35  # of the seen headlines' completion
FOREIGN = 0.35  # of the new headlines, in new subjects
MOVED_ON = 0.3  # of the champion's headlines still in the window

# Shares of the new headlines in new subjects.
FORMULAIC = 0.4
MOST = 0.5  # in one hour, or from new sources
ONE_SOURCE = 0.8
ONE_MATTER = 0.3  # with the same new word


@dataclass(frozen=True)
class Verdict:
    promote: bool
    reasons: tuple[str, ...]
    refused: bool = False  # For a flaw of the model, and not because of how things stand.

    def __str__(self) -> str:
        return f"{'Promoted' if self.promote else 'Not promoted'}: {'; '.join(self.reasons)}."


def judge(comparison: Comparison, *, settings_changed: bool) -> Verdict:
    """Promote unless the candidate is degenerate, or worse under the same settings."""
    flaws = _degenerate(comparison.candidate)
    if comparison.champion is None:
        return Verdict(True, ("it is the first model", *(f"but {flaw}" for flaw in flaws)))
    if flaws:
        return Verdict(False, flaws, refused=True)
    if settings_changed:
        return Verdict(True, ("the settings changed, and the model is sound",))
    # A model of words alone learns by heart which of them go together in these very texts, which is what is measured.
    worse = () if comparison.first_with_vectors else _worse(comparison.candidate, comparison.champion)
    if flaws := (*worse, *_flooded(comparison)):
        return Verdict(False, flaws, refused=True)
    if comparison.first_with_vectors:
        return Verdict(True, ("it is the first to know what words mean, and is sound",))
    return Verdict(True, ("it is no worse than the champion on the same headlines",))


def _degenerate(model: Quality) -> tuple[str, ...]:
    checks = [
        (model.topics_in_use < model.topics / 2, f"only {model.topics_in_use} of its {model.topics} topics are in use"),
        (model.largest_topic > 0.5 + 0.9 / model.topics, f"one topic holds {model.largest_topic:.0%} of the headlines"),
        (model.tu < 0.25, f"its topics repeat each other (TU {model.tu:.2f})"),
    ]
    return tuple(reason for failed, reason in checks if failed)


def _worse(candidate: Quality, champion: Quality) -> Iterator[str]:
    for headlines, ours, theirs in [
        ("the headlines", candidate.completion, champion.completion),
        ("the headlines that both trained on", candidate.completion_seen, champion.completion_seen),
    ]:
        if ours is not None and theirs is not None and ours < min(COMPLETION * theirs, theirs - NOISE):
            yield f"it explains {headlines} less well than the champion (completion {ours:.2f} against {theirs:.2f})"
    if candidate.npmi < champion.npmi - NPMI_DROP:
        yield f"its topics are less coherent (NPMI {candidate.npmi:.2f} against {champion.npmi:.2f})"
    if candidate.tu < champion.tu - TU_DROP:
        yield f"its topics are less distinct (TU {candidate.tu:.2f} against {champion.tu:.2f})"


def _flooded(comparison: Comparison) -> Iterator[str]:
    """A model fits whatever it was trained on, so junk shows only beside the headlines that came before it."""
    seen, new, drift = comparison.candidate.completion_seen, comparison.candidate.completion_new, comparison.drift
    share = comparison.new / (comparison.seen + comparison.new)
    if seen is None or new is None or drift is None or min(comparison.seen, comparison.new) < FEWEST:
        return
    if share >= 2 * FLOOD and new < min(NO_STRUCTURE * seen, seen - 3 * NOISE):
        yield f"the new headlines read like words in no order (completion {new:.2f}; the earlier ones {seen:.2f})"
        return
    # Once the earlier headlines are mostly gone, the model must move on.
    varied = drift.new_subject_topics >= VARIED
    large = drift.new_subjects >= FOREIGN and drift.new_subjects * share >= (FLOOD if varied else ONE_SUBJECT_FLOOD)
    sign = comparison.surge and _sign_of_junk(comparison.surge, varied=varied)
    if large and sign and comparison.champion_kept >= MOVED_ON:
        yield (
            f"a flood of {round(drift.new_subjects * comparison.new):,} headlines has nothing in common with the "
            f"earlier ones, and {sign} (`nqtm forget` removes them; `nqtm promote` accepts them)"
        )


def _sign_of_junk(surge: Surge, *, varied: bool) -> str | None:
    at_once, from_strangers = (surge.busiest_hour or 0) >= MOST, (surge.new_sources or 0) >= MOST
    one_matter = surge.common_word >= ONE_MATTER
    # Reports of one event can be much alike, but then several known sources carry them, and they take some time.
    vouched_for = one_matter and (surge.largest_source or 1) < ONE_SOURCE and not (at_once or from_strangers)
    if surge.formulaic >= FORMULAIC and not vouched_for:
        return "keeps repeating the same few words"
    if at_once and from_strangers and varied and not one_matter:
        return "came all at once from a new source"
    return None
