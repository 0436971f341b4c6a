"""Choosing the words to count: no stop words, one term for a word's forms, and none that is too rare."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from nqtm.inference.tokenizer import Indices, Tokenizer, Tokens, bare
from nqtm.text.corpus import TextSettings
from nqtm.text.languages import NEGATIONS, Languages, inflections, is_negation, listed_stop_words, stem, stop_words

PAPER_MIN_DF = 5
MAX_WORDS = 30_000
MAX_STEMMED_FORMS = 200_000
MAX_INFLECTED_FORMS = 5_000
MAX_LETTERS = 40
# Where this share of the texts deny something, as requests for help do, "not" tells subjects apart.
# In headlines it is noise.
NEGATING = 0.1

# Numbers with their units and endings (3rd, 10m, 1990s), lone letters, and Japanese particles and inflections.
_NO_WORD = r"^(?:\P{L}*|\d+(?:st|nd|rd|th|s|m|mn|b|bn|k|am|pm)|.|\p{Hiragana}{1,3})$"


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]  # each term's commonest form
    forms: dict[str, int]  # the term of each bare form
    min_df: int
    rare: int  # how many words were left out for being rare
    lengths: Indices  # how many different words each text has, rare ones included


def learn_vocabulary(tokens: Tokens, languages: Languages, settings: TextSettings) -> Vocabulary:
    """The terms of distinct texts, commonest first."""
    paper = settings.style == "paper"
    count = np.bincount(tokens.ids, minlength=len(tokens.forms))
    table = pl.DataFrame({"form": tokens.forms, "bare": bare(tokens.forms), "language": languages.of_form})
    table = table.with_columns(count=count).with_row_index("id").filter(pl.col("count") > 0)
    table = table.sort("count", "form", descending=[True, False])
    tokenizer = Tokenizer("nltk" if paper else "default")
    own, kept_words = (
        bare(tokenizer.tokenize(pl.Series(words, dtype=pl.String)).forms).to_list()
        for words in (settings.stop_words, settings.keep_words)
    )
    if paper:
        stopped = set(own).union(*map(listed_stop_words, languages.of_form.unique())).difference(kept_words)
        content = table.filter(~pl.col("form").is_in(stopped)).with_columns(stem="form")
    else:
        content = _with_stems(table.head(MAX_STEMMED_FORMS), own, kept_words, len(tokens.lengths))

    stems = content.group_by("stem", maintain_order=True).agg("id", word=pl.col("form").first().str.strip_suffix("'s"))
    holds = _holds(tokens, stems["id"])
    negations = [words.split()[0] for words in NEGATIONS.values()]
    stems = stems.with_columns(word=pl.when(pl.col("stem").is_in(negations)).then("stem").otherwise("word"))
    stems = stems.with_columns(texts=np.bincount(holds.indices, minlength=len(stems)))
    min_df = _floor(holds, stems["texts"].to_numpy(), settings)
    kept = stems.filter(pl.col("texts") >= min_df).sort("texts", "word", descending=[True, False])
    if settings.min_df == "auto" and not paper:
        kept = kept.head(MAX_WORDS)

    terms = {root: term for term, root in enumerate(kept["stem"].to_list())}
    content = content.filter(pl.col("stem").is_in(kept["stem"].implode()))
    roots = dict(content.select("bare", "stem").iter_rows())
    if not paper:
        roots |= _unseen_forms(content.head(MAX_INFLECTED_FORMS), set(table["bare"].to_list()))
        roots |= {form: root for form, root in _denials(content).items() if form not in own}
    forms = {form: terms[root] for form, root in roots.items()}
    return Vocabulary(kept["word"].to_list(), forms, min_df, len(stems) - len(kept), np.diff(holds.indptr))


def _with_stems(table: pl.DataFrame, own_stop_words: list[str], keep_words: list[str], n_texts: int) -> pl.DataFrame:
    """The forms that are words and no stop words, each with its stem. All the ways to say "not" have one."""
    form, keep = pl.col("bare"), set(keep_words)
    table = table.filter(
        (~form.str.contains(_NO_WORD) & (form.str.len_chars() <= MAX_LETTERS)) | form.is_in(keep_words)
    )
    table = table.with_columns(pl.col("language").first().over("bare"))
    rows = table.select("bare", "language", "count").rows()
    denials = [(form, count) for form, language, count in rows if is_negation(form, language)]
    negating = sum(count for _, count in denials) >= NEGATING * n_texts or any(form in keep for form, _ in denials)

    def root(form: str, language: str) -> str | None:
        if negating and is_negation(form, language):
            return None if form in own_stop_words else NEGATIONS[language].split()[0]
        return None if form in stop_words(language) and form not in keep else stem(form, language)

    table = table.with_columns(stem=pl.Series([root(form, language) for form, language, _ in rows], dtype=pl.String))
    stopped = {stem(word, language) for word in own_stop_words for language in table["language"].unique()}
    unwanted = pl.col("stem").is_in(pl.Series(list(stopped), dtype=pl.String).implode())
    return table.drop_nulls("stem").filter(~unwanted | form.is_in(keep_words))


def _unseen_forms(content: pl.DataFrame, seen: set[str]) -> dict[str, str]:
    """The stems of forms that later texts may hold."""
    return {
        form: root
        for (language,), part in content.group_by("language", maintain_order=True)
        for form, root in inflections(dict(part.select("bare", "stem").iter_rows()), language)
        if form not in seen and form not in stop_words(language) and len(form) > 1
    }


def _denials(content: pl.DataFrame) -> dict[str, str]:
    """Every way to say "not", seen or not, in the languages in which that is a word."""
    used = content.filter(pl.col("stem").is_in([words.split()[0] for words in NEGATIONS.values()]))
    return {
        form: root
        for seen, root, language in used.select("bare", "stem", "language").iter_rows()
        if is_negation(seen, language)
        for form in NEGATIONS[language].split()
    }


def _holds(tokens: Tokens, groups: pl.Series) -> sparse.csr_array:
    """Texts × groups of forms: whether the text holds a form of the group."""
    members = groups.explode(empty_as_null=False).to_numpy()
    places = np.repeat(np.arange(len(groups), dtype=np.int32), groups.list.len().to_numpy())
    shape = len(tokens.forms), len(groups)
    return tokens.matrix(bool) @ sparse.csr_array(
        (np.ones(len(members), bool), (members.astype(np.int32), places)), shape
    )


def _floor(holds: sparse.csr_array, frequency: np.ndarray, settings: TextSettings) -> int:
    """The fewest texts that a word must be in."""
    if settings.min_df != "auto":
        return int(settings.min_df)
    if settings.style == "paper":
        return PAPER_MIN_DF
    # A word of one text links it to no other, so such words stay only where many texts have nothing else.
    covered = np.count_nonzero(holds @ (frequency > 1))
    if covered < 0.95 * np.count_nonzero(np.diff(holds.indptr)):
        return 1
    return 2 + int(holds.shape[0]) // 100_000
