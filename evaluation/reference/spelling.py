"""Cutting text into tokens. The reference and the topic words both come through here, so they are spelled alike.

Stored indexes depend on these rules: a new rule needs a new tokenizer's name.
"""

from hashlib import blake2b
from typing import Literal, get_args

import polars as pl

from nqtm.errors import InputError

Tokenizer = Literal["unicode", "ascii", "spaces"]

# Scripts without spaces get a token for each character, so that a word is found however a model cut it.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = r"\p{L}\p{N}"
_PATTERNS = {
    "unicode": "|".join(
        [
            rf"[[{_UNSPACED}]&&[{_LETTER}]]\p{{M}}*",
            r"[a-z]#",
            r"\.net(?-u:\b)",
            rf"[{_LETTER}--{_UNSPACED}][[{_LETTER}--{_UNSPACED}]\p{{M}}]*(?:\+\+)?",
            r"\p{Emoji_Presentation}",
        ]
    ),
    "ascii": r"[a-z]+",
    "spaces": r"[^\s_]+",
}
# Soft hyphens, joiners, direction marks, variation selectors, and the optional signs of Hebrew and Arabic.
_IGNORED = r"[\xad\u200c-\u200f\u2060\ufeff\ufe0f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]"
# What case folding does beyond lower-casing, and the dot that lower-casing leaves of a Turkish İ.
_FOLDED = {"ß": "ss", "ς": "σ", "i\u0307": "i"}


def check_tokenizer(name: str) -> Tokenizer:
    known: tuple[Tokenizer, ...] = get_args(Tokenizer)
    if name not in known:
        raise InputError(f"There is no tokenizer {name!r}: choose from {', '.join(known)}.")
    return name


def tokenize(texts: pl.Series, tokenizer: Tokenizer) -> pl.Series:
    """The list of each text's tokens."""
    text = pl.col("text").fill_null("")
    if tokenizer == "unicode":
        text = text.str.replace_all(_IGNORED, "").str.normalize("NFKC").str.to_lowercase().str.replace_many(_FOLDED)
    else:
        text = text.str.to_lowercase()
    return texts.to_frame("text").select(text.str.extract_all(_PATTERNS[tokenizer])).to_series()


def token_key(token: str) -> int:
    """The 64 bits under which an index files a token."""
    return int.from_bytes(blake2b(token.encode(), digest_size=8).digest(), "little")
