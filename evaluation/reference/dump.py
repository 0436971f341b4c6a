"""The articles of a MediaWiki dump.

Wikipedia's "multistream" dumps are many small bz2 streams of whole pages. They unpack on all cores, and reading can
start again at any of them. Any other dump unpacks on one core, and starts again from its beginning.
"""

import bz2
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import polars as pl

from nqtm.evaluation.parallel import ordered_map
from nqtm.evaluation.reference.pieces import Piece
from nqtm.evaluation.reference.wikitext import prose
from nqtm.sources.archives import decompressed

_STREAM_START = b"BZh91AY&SY"  # The signs of a stream and of its first block: 80 bits, too many to occur by chance.
_PACKED_BYTES = 1 << 20
_LONGEST_STREAM = 32 << 20
_XML_BYTES = 4 << 20
_LONGEST_PAGE = 256 << 20


@dataclass(frozen=True)
class _Xml:
    data: bytes
    restart: int | None  # The byte of the file from which all that follows can be unpacked, if there is one.


def read_dump(stream: IO[bytes], offset: int, skip: int, jobs: int) -> Iterator[Piece]:
    """The articles from byte `offset` on, less the first `skip` pieces."""

    def articles(part: tuple[bytes, int, int]) -> Piece:
        return Piece(prose(pl.Series(_wikitexts(part[0]), dtype=pl.String)), *part[1:])

    return ordered_map(articles, _whole_pages(_unpack(stream, offset, jobs), offset, skip), jobs)


def _unpack(stream: IO[bytes], offset: int, jobs: int) -> Iterator[_Xml]:
    def groups() -> Iterator[tuple[bytes, int]]:
        """Runs of whole streams, for as long as the streams are short. The cuts depend only on where a run starts."""
        nonlocal offset
        buffer = b""
        while len(buffer) < _LONGEST_STREAM and (data := stream.read(_PACKED_BYTES)):
            buffer += data
            if not buffer.startswith(_STREAM_START):
                return
            while (cut := buffer.find(_STREAM_START, _PACKED_BYTES)) > 0:
                offset += cut
                yield buffer[:cut], offset
                buffer = buffer[cut:]

    stream.seek(offset)
    yield from ordered_map(lambda group: _Xml(_decompress(group[0]), group[1]), groups(), jobs)
    stream.seek(offset)
    rest = decompressed(stream)
    while data := rest.read(_XML_BYTES):
        yield _Xml(data, None)


def _decompress(streams: bytes) -> bytes:
    """Unlike `bz2.decompress`, this takes no damaged stream for harmless padding."""
    parts = []
    while streams:
        decompressor = bz2.BZ2Decompressor()
        parts.append(decompressor.decompress(streams, _LONGEST_PAGE))
        if not decompressor.eof:
            raise OSError("a bz2 stream does not end")
        streams = decompressor.unused_data
    return b"".join(parts)


def _whole_pages(parts: Iterator[_Xml], offset: int, skip: int) -> Iterator[tuple[bytes, int, int]]:
    """Runs of whole pages, each with the offset and the number of pieces that lead to what follows it."""
    rest, pieces = b"", 0
    for part in parts:
        pages, _, rest = (rest + part.data).rpartition(b"</page>")
        if len(rest) > _LONGEST_PAGE:
            raise OSError(f"a page is longer than {_LONGEST_PAGE >> 20} MB")
        pieces += 1
        if part.restart is not None and not rest.strip():
            offset, pieces = part.restart, 0
        if skip:
            skip -= 1
        else:
            yield pages, offset, pieces
    if not rest.rstrip().endswith(b"</mediawiki>"):
        raise EOFError


def _wikitexts(xml: bytes) -> list[str]:
    """The latest text of each article. All text in a dump is escaped, so a search for a tag finds only tags."""
    texts = []
    for page in xml.split(b"</page>"):
        head = page[: max(page.find(b"<revision"), 0)]
        if b"<ns>0</ns>" in head and b"<redirect" not in head and (end := page.rfind(b"</text>")) > 0:
            text = page[page.index(b">", page.rindex(b"<text", 0, end)) + 1 : end]
            if text[:9].upper() != b"#REDIRECT":
                texts.append(text.decode(errors="replace"))
    return texts
