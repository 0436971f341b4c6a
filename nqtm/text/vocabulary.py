"""Choosing the words to count: no stop words, one term for a word's forms, and none that is too rare."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from nqtm.inference.tokenizer import Indices, Tokenizer, Tokens, bare
from nqtm.text.corpus import TextSettings
from nqtm.text.languages import Languages, inflections, listed_stop_words, stem, stop_words

PAPER_MIN_DF = 5
MAX_WORDS = 30_000
MAX_STEMMED_FORMS = 200_000
MAX_INFLECTED_FORMS = 5_000
MAX_LETTERS = 40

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
    own = bare(Tokenizer(settings.style).tokenize(pl.Series(settings.stop_words, dtype=pl.String)).forms).to_list()
    if paper:
        stopped = set(own).union(*map(listed_stop_words, languages.shares))
        content = table.filter(~pl.col("form").is_in(stopped)).with_columns(stem="form")
    else:
        content = _with_stems(table.head(MAX_STEMMED_FORMS), own)

    stems = content.group_by("stem", maintain_order=True).agg("id", word=pl.col("form").first().str.strip_suffix("'s"))
    holds = _holds(tokens, stems["id"])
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
    forms = {form: terms[root] for form, root in roots.items()}
    return Vocabulary(kept["word"].to_list(), forms, min_df, len(stems) - len(kept), np.diff(holds.indptr))


def _with_stems(table: pl.DataFrame, own_stop_words: list[str]) -> pl.DataFrame:
    """The forms that are words and no stop words, each with its stem."""
    table = table.filter(~pl.col("bare").str.contains(_NO_WORD), pl.col("bare").str.len_chars() <= MAX_LETTERS)
    table = table.with_columns(pl.col("language").first().over("bare"))
    stems = [
        None if form in stop_words(language) else stem(form, language)
        for form, language in table.select("bare", "language").iter_rows()
    ]
    table = table.with_columns(stem=pl.Series(stems, dtype=pl.String)).drop_nulls("stem")
    stopped = {stem(word, language) for word in own_stop_words for language in table["language"].unique()}
    return table.filter(~pl.col("stem").is_in(pl.Series(list(stopped), dtype=pl.String).implode()))


def _unseen_forms(content: pl.DataFrame, seen: set[str]) -> dict[str, str]:
    """The stems of forms that later texts may hold."""
    return {
        form: root
        for (language,), part in content.group_by("language", maintain_order=True)
        for form, root in inflections(dict(part.select("bare", "stem").iter_rows()), language)
        if form not in seen and form not in stop_words(language) and len(form) > 1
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
