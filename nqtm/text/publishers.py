"""Learning the publishers' names that end titles, so that topics are not about publishers."""

import polars as pl

from nqtm.inference.texts import clean
from nqtm.inference.tokenizer import TAIL, Tokenizer, tail
from nqtm.text.corpus import spread

SAMPLE = 200_000

_TITLE = pl.col("title")
_SPLIT = {"tail": tail(_TITLE), "title": _TITLE.str.replace(TAIL, "")}


def learn_tokenizer(texts: pl.Series) -> Tokenizer:
    """A tokenizer that drops the suffixes of these texts.

    A suffix ends several different titles and is seldom found elsewhere, unlike the subject in "Slow query - MySQL".
    """
    titles = clean(texts.filter(spread(len(texts), SAMPLE))).str.to_lowercase().unique()
    table = titles.to_frame("title").select(**_SPLIT)
    bodies = table["title"].str.replace(TAIL, "")
    publishers = _suffixes(table, bodies)
    signed = table.filter(pl.col("tail").is_in(pl.Series(publishers, dtype=pl.String).implode()))
    sections = _suffixes(signed.select(**_SPLIT), bodies)
    # An aggregator signs every title, and most of its publishers too seldom to be learnt one by one.
    aggregator = table["tail"].count() >= 0.9 * len(table) and len(signed) >= len(table) / 4 and len(publishers) >= 3
    return Tokenizer("default", tuple(dict.fromkeys(publishers + sections)), aggregator, drops_handles=True)


def _suffixes(table: pl.DataFrame, bodies: pl.Series) -> list[str]:
    """The tails that are suffixes, commonest first. `bodies` are all the titles, without their tails."""
    repeated = (
        table.filter(pl.col("tail").str.contains(r"\pL"))
        .group_by("tail")
        .agg(titles=_TITLE.n_unique(), length=_TITLE.str.len_chars().mean())
        .filter(pl.col("titles") >= (2 if len(bodies) < 200 else 3))
        # Where little comes before it, as in "Bug - cannot log in", the tail is the text.
        .filter(pl.col("length") > pl.col("tail").str.len_chars())
        .with_columns(name=_spaced(pl.col("tail")))
    )
    if repeated.is_empty():
        return []
    names = repeated["name"].unique().to_list()
    found = bodies.to_frame("title").select(name=_spaced(_TITLE).str.extract_many(names, overlapping=True))
    elsewhere = found["name"].explode(empty_as_null=False).value_counts(name="elsewhere")
    suffixes = repeated.join(elsewhere, on="name", how="left").filter(
        pl.col("titles") >= 2 * pl.col("elsewhere").fill_null(0)
    )
    return suffixes.sort("titles", "tail", descending=[True, False])["tail"].to_list()


def _spaced(text: pl.Expr) -> pl.Expr:
    """Words between single spaces, so that a search finds whole words only."""
    return (" " + text + " ").str.replace_all(r"\W+", " ")
