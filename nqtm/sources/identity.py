"""What makes two headlines the same. Stores rest on these ids, so any change makes stored headlines look new."""

import hashlib

import polars as pl

from nqtm.sources.cells import normalized

_TRACKING = (
    r"utm_\w+|at_\w+|ns_\w+|wt[_.]\w+|mc_[ce]id|pk_\w+|mtm_\w+|_hs\w+|fbclid|gclid|dclid|msclkid|yclid|twclid|igshid"
    r"|_ga|ocid|ncid|cmp|cmpid|smid|xtor|ito|ref|ref_src|mkt_tok|guccounter|oc"
)


def headline_ids(headlines: pl.DataFrame, feed: str | None) -> pl.Series:
    """The id of each row, from its text, url, moment and given date, and in a `feed` its entry."""
    keys = _identities(headlines, feed).cast(pl.Binary).to_list()
    return pl.Series("id", [hashlib.blake2b(key, digest_size=10).hexdigest() for key in keys], dtype=pl.String)


def without_tracking(urls: pl.Expr) -> pl.Expr:
    return (
        urls.str.replace_all(rf"(?i)([?&#])(?:{_TRACKING})=[^&#]*", "$1")
        .str.replace_all(r"([?&#])&+", "$1")
        .str.replace(r"[?&]+#", "#")
        .str.strip_chars_end("?&#")
    )


def _identities(headlines: pl.DataFrame, feed: str | None) -> pl.Series:
    """What each headline's id is the hash of."""

    def key(*parts: pl.Expr | str) -> pl.Expr:
        return pl.concat_str([pl.lit(part) if isinstance(part, str) else part for part in parts], separator="\x1f")

    # The moment rather than its spelling, which changes when a spreadsheet saves the file.
    when = pl.coalesce(pl.col("moment").dt.epoch("s").cast(pl.String), "given", pl.lit(""))
    text, url = pl.col("text"), pl.col("url")
    headlines = headlines.with_columns(normalized(headlines["text"]), without_tracking(url))
    rows = headlines.select(key("row", text, when)).to_series()
    # How many equal rows come before each. Ranking is many times faster than counting within each group.
    groups = rows.hash()
    row = key(pl.lit(rows), pl.lit(groups.rank("ordinal") - groups.rank("min")))
    if feed is None:
        return headlines.select(pl.coalesce(key("url", url, text), row)).to_series()
    # An id or a link that a feed gives to several stories identifies none of them.
    entry = without_tracking(pl.col("entry"))
    entry = pl.coalesce(
        pl.when((text.n_unique().over(entry) == 1) | (url.is_not_null() & (url.n_unique().over(entry) == 1))).then(
            entry
        ),
        pl.when(text.n_unique().over(url) == 1).then(url),
    )
    return headlines.select(pl.coalesce(key("entry", feed, entry), key("url", url, text), row)).to_series()
