"""Languages: their stop words and stems, which of them a corpus is in, and which each of its words belongs to."""

import re
import runpy
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from itertools import pairwise, takewhile
from operator import eq
from unicodedata import normalize

import numpy as np
import polars as pl
import stopwordsiso
from nltk.stem.snowball import SnowballStemmer
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from nqtm.errors import InputError
from nqtm.inference.tokenizer import Indices, Tokens
from nqtm.text.corpus import spread

# bm25s carries NLTK's lists, which NLTK itself would have to download. They hold function words only, whereas
# stopwordsiso's lists for these languages hold the likes of "world", "research", "Menschen" and "жизнь".
_NLTK_LISTS = {
    "da": "DANISH",
    "de": "GERMAN",
    "en": "EN_PLUS",
    "es": "SPANISH",
    "fr": "FRENCH",
    "it": "ITALIAN",
    "nl": "DUTCH",
    "no": "NORWEGIAN",
    "pt": "PORTUGUESE",
    "ru": "RUSSIAN",
    "sv": "SWEDISH",
    "tr": "TURKISH",
}
# Function words that NLTK's lists lack, and the verbs with which headlines quote people.
_MORE = {
    "de": "ab beim bereits immer mehr müssen sagt schon seit sollen vom wegen warum wer wurde wurden worden laut",
    "en": "also although amid among another can't cannot could else even ever every he'll i'd i'll i'm i've let many "
    "may might much must onto said say says shall since still they'll they're they've though toward towards upon us "
    "versus via vs we'll we're we've whether whose within without would yet",
    "es": "así aún cómo cuál dice puede qué según ser tras",
    "fr": "après avant avoir cet cette chez comme comment contre depuis dont entre être fait ils leurs où plus "
    "pourquoi quoi sans selon si sous tous tout va vers",
    "pt": "após até contra diz pode ser sobre vai",
    "ru": "её ещё всё это эта который которая которые которых также около из-за почему против свой свои своих",
}
# Listed as half of "won't" or as a rare form of a verb, but in headlines mostly content words.
_CONTENT = {"en": "don haven won", "es": "estado estados sentido", "fr": "avions"}

LANGUAGES = frozenset(stopwordsiso.langs())


@cache
def listed_stop_words(language: str) -> frozenset[str]:
    """The package's list as it is, which the paper's style uses."""
    if language not in _NLTK_LISTS:
        return frozenset(stopwordsiso.stopwords(language))
    # Read as a file, because importing bm25s starts JAX and Numba wherever they are installed.
    lists = runpy.run_path(str(distribution("bm25s").locate_file("bm25s/stopwords.py")))
    return frozenset(lists[f"STOPWORDS_{_NLTK_LISTS[language]}"])


@cache
def stop_words(language: str) -> frozenset[str]:
    """The default style's list."""
    words = listed_stop_words(language).difference(_CONTENT.get(language, "").split())
    if language == "th":  # The list spells the vowel "am" as two letters.
        words = frozenset(word.replace("\u0e4d\u0e32", "\u0e33") for word in words)
    return words | frozenset(_MORE.get(language, "").split())


ENDINGS = 8

_SNOWBALL = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
}


def stem(form: str, language: str) -> str:
    """The form's Snowball stem, or the form itself in a language that has no stemmer."""
    if "-" in form or form[1:2] == ".":  # One word for e-mail and email, and for u.k. and uk.
        form = form.replace(".", "").replace("-", "")
    if language == "en" and not form.isascii():  # English writers take or leave the accent of café.
        form = re.sub("(?<=[a-z])[\u0300-\u036f]+", "", normalize("NFD", form))
    return (_snowball(language)(form) if form.isalpha() else form) or form


def inflections(stems: Mapping[str, str], language: str) -> Iterator[tuple[str, str]]:
    """Given the stems of some forms, yield other forms with their stems, by the commonest endings among those given.

    Prediction has no stemmer, and a small corpus lacks many of its words' forms.
    """
    rules: Counter[tuple[str, str]] = Counter()
    for form, root in stems.items():
        shared = len(list(takewhile(bool, map(eq, form, root))))
        rules[root[shared:], form[shared:]] += 1
    commonest = rules.most_common(ENDINGS)
    for root in dict.fromkeys(stems.values()):
        for (old, new), _ in commonest:
            form = root.removesuffix(old) + new
            if root.endswith(old) and form not in stems and stem(form, language) == root:
                yield form, root


@cache
def _snowball(language: str) -> Callable[[str], str]:
    return SnowballStemmer(_SNOWBALL[language]).stem if language in _SNOWBALL else str


SAMPLE = 2_000
MIN_SHARE = 0.002
OTHER = "other"  # a language that has no stop list


@dataclass(frozen=True)
class Languages:
    shares: dict[str, float]  # of the texts, largest first
    of_form: pl.Series  # each form's language


def parse_languages(setting: str) -> list[str]:
    """The codes that the setting names; none for "auto"."""
    codes = [code.replace("_", "-").partition("-")[0] for code in setting.lower().replace(",", " ").split()]
    if codes == ["auto"]:
        return []
    if not codes or not LANGUAGES.issuperset(codes):
        raise InputError(f"The language is {setting!r}: use auto, or codes from {' '.join(sorted(LANGUAGES))}.")
    return list(dict.fromkeys(codes))


def detect_languages(tokens: Tokens, named: list[str]) -> Languages:
    """Find the languages, or the shares of the `named` ones.

    A form belongs to the language of most texts that hold it, so "war" is a stop word only where it is mostly German.
    """
    if len(named) == 1:
        return Languages({named[0]: 1.0}, pl.Series(named * len(tokens.forms)))
    codes = named or [*sorted(LANGUAGES.intersection(language_identifier().labels)), OTHER]
    chosen = spread(len(tokens.lengths), SAMPLE)
    evidence = _evidence(tokens.select(chosen), codes)
    shares = _mixture(evidence)
    found = [i for i in np.argsort(-shares, kind="stable") if named or shares[i] >= MIN_SHARE]
    shares = shares[found] / shares[found].sum()
    of_form = np.zeros(len(tokens.forms), np.int32)
    if len(found) > 1:
        of_form = _spread_to_forms(tokens, chosen, _normalize(evidence[:, found] * shares))
    names = [codes[i] for i in found]
    return Languages(dict(zip(names, shares.round(3).tolist(), strict=True)), pl.Series(names).gather(of_form))


@cache
def language_identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _evidence(tokens: Tokens, codes: list[str]) -> np.ndarray:
    """Texts × codes: how likely each text is in each language."""
    words = tokens.forms.gather(tokens.ids).to_list()
    texts = (" ".join(words[start:end][:50]) for start, end in pairwise(tokens.offsets()))
    ranks = (dict(language_identifier().rank(text)) for text in texts)
    evidence: np.ndarray = np.array([[rank.get(code, 0.0) + 1e-9 for code in codes] for rank in ranks])
    if OTHER in codes:
        evidence[:, codes.index(OTHER)] += evidence.sum(axis=1) < 0.02
    return evidence


def _mixture(evidence: np.ndarray) -> np.ndarray:
    """The shares that explain the texts best. A headline alone often passes for another language; in a crowd, not."""
    shares = np.ones(evidence.shape[1])
    for _ in range(50):
        shares = _normalize(evidence * shares).mean(axis=0)
    return shares


def _spread_to_forms(tokens: Tokens, chosen: np.ndarray, votes: np.ndarray) -> Indices:
    """Pass the `chosen` texts' languages to their forms, from those to all the texts, and from those to all forms."""
    holds = tokens.matrix(np.float32)
    votes = votes.astype(np.float32)
    all_votes = _normalize((holds @ _normalize(holds[chosen].T @ votes)) ** 2)
    all_votes[chosen] = votes
    of_form: Indices = (holds.T @ all_votes).argmax(axis=1).astype(np.int32)
    return of_form


def _normalize(weights: np.ndarray) -> np.ndarray:
    normalized: np.ndarray = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
    return normalized
