"""The paper's corpora: where each is public, and how its files become texts and labels."""

import gzip
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from nqtm.base.files import replacing
from nqtm.base.options import ReadOptions
from nqtm.errors import InputError, ServiceError
from nqtm.sources.download import DownloadError, download_all
from nqtm.sources.urls import Validators

HOST = "https://raw.githubusercontent.com"
YAHOO = "yahoo"
YAHOO_TEXTS = 20_000  # The paper's sample is not public, and kept 19,027.
_MOST_LABELS = 50
_STACKOVERFLOW = "jacoxu/StackOverflow/7c207f51e649fff9e4736610b9d44431bb7ccf00/rawText"
_STCKA = "AIRobotZhang/STCKA/f89df1ef44fe7f808ba077b3e9e90c6bd29d39f8/dataset"
_SNIPPETS_FOR_TRAINING = 10_060  # The part that the paper used.


@dataclass(frozen=True)
class Pinned:
    folder: str
    name: str
    sha256: str

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


@dataclass(frozen=True)
class PublicCorpus:
    files: tuple[Pinned, ...]
    split: Callable[..., tuple[pl.Series, pl.Series]]  # From each file's lines to texts and labels.


def _tabbed(lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    fields = lines.str.split("\t").list
    return fields.first(), fields.last()


def _label_last(lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    lines = lines.head(_SNIPPETS_FOR_TRAINING)
    return lines.str.replace(r"\s*\S+$", ""), lines.str.extract(r"(\S+)$")


PUBLIC = {
    "stackoverflow": PublicCorpus(
        (
            Pinned(
                _STACKOVERFLOW,
                "title_StackOverflow.txt",
                "56fdb3932c6a2e35c1943b8a3d3c1cf51901fc1139e51b1587091898ffb22e86",
            ),
            Pinned(
                _STACKOVERFLOW,
                "label_StackOverflow.txt",
                "ac6b52afbf696611680f8ea944be682bcdf1979b62fde2b5fa2a9dcc6ab8d7d3",
            ),
        ),
        lambda titles, labels: (titles, labels),
    ),
    "tagmynews": PublicCorpus(
        (Pinned(_STCKA, "tagmynews.tsv", "99e7567fe8e3b27d7295b928b6905a9b572119aff9b9f7e3e7ee0d9d8c9b3a0d"),), _tabbed
    ),
    "snippets": PublicCorpus(
        (Pinned(_STCKA, "snippets.txt", "39998438b25f501fb8361afbc4f01668f2efc2899ecae843edf5526fb816e093"),),
        _label_last,
    ),
}


def read_public(name: str, data: Path | None, downloads: Path) -> pl.DataFrame:
    """A corpus's texts and labels: from the files somewhere under `data`, or else downloaded once."""
    corpus = PUBLIC[name]
    contents = (_find(file, data) if data else _download(file, downloads) for file in corpus.files)
    lines = (pl.Series(content.decode().removesuffix("\n").split("\n")).str.strip_chars() for content in contents)
    texts, labels = corpus.split(*lines)
    return pl.DataFrame({"text": texts, "label": labels})


def _find(file: Pinned, data: Path) -> bytes:
    paths = [path for path in sorted(data.rglob(file.name)) if path.is_file()]
    for path in paths:
        # Git on Windows changes the line ends.
        if file.matches(content := path.read_bytes()) or file.matches(content := content.replace(b"\r\n", b"\n")):
            return content
    cause = f"{paths[0]} is not the file that the paper used" if paths else f"{data} holds no {file.name}"
    raise InputError(f"{cause}: get it from {_address(file)}, or leave out `data`.")


def _download(file: Pinned, downloads: Path) -> bytes:
    path = downloads / file.name
    if path.is_file() and file.matches(content := path.read_bytes()):
        return content
    (outcome,) = download_all({_address(file): Validators()})
    if isinstance(outcome, DownloadError):
        raise ServiceError(f"Cannot fetch {_address(file)} ({outcome.reason}): try later, or give `data`.")
    content = outcome.body or b""
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    if not file.matches(content):
        raise ServiceError(f"{_address(file)} sent something other than the pinned file: try later, or give `data`.")
    with replacing(path) as draft:
        draft.write_bytes(content)
    return content


def _address(file: Pinned) -> str:
    return f"{HOST}/{file.folder}/{file.name}"


def read_yahoo(source: Path, options: ReadOptions) -> pl.DataFrame:
    """A random sample of a table of questions. Unless named, the labels are its first column of a few values."""
    from nqtm.sources.rows import read_rows

    rows = read_rows(str(source), options)
    few = (column.name for column in rows.table if 1 < column.n_unique() <= _MOST_LABELS)
    label = options.label_column or next(few, None)
    if label is not None and label not in rows.table.columns:
        raise InputError(f"{source} has no column {label!r}: give one of {', '.join(rows.table.columns)}.")
    table = rows.texts.to_frame("text").with_columns(label=rows.table[label] if label else None).cast(pl.String)
    return table[np.sort(np.random.default_rng(0).permutation(len(table))[:YAHOO_TEXTS])]
