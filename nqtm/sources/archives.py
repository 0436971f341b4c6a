"""Unpacking gzip, bzip2, xz, zip and tar, within the limits."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from nqtm.errors import InputError
from nqtm.sources import limits
from nqtm.sources.locate import is_beside_data

_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, NotImplementedError)


@dataclass(frozen=True)
class Document:
    """A file's content, and the path that leads to it within archives, if any."""

    member: str
    data: bytes


def decompressed(stream: IO[bytes]) -> IO[bytes]:
    """What a gzip, bzip2 or xz stream holds from where it stands. Any other stream is returned as it is."""
    start = stream.tell()
    head = stream.read(10)
    stream.seek(start)
    if head.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.open(stream))
    if re.match(rb"BZh\d(1AY&SY|\x17rE8P\x90)", head):  # The sign of a first block, or of the end.
        return bz2.open(stream)
    if head.startswith(b"\xfd7zXZ\0"):
        return lzma.open(stream)
    return stream


def unpack(name: str, data: bytes, limit: int) -> Iterator[Document]:
    """The documents in `data`, which is the only one unless it is an archive. A workbook stays whole."""
    try:
        yield from _Unpacker(name, limit).documents("", data, depth=0)
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged or unusual archive ({error}): fetch it again, or unpack it.") from None


class _Unpacker:
    def __init__(self, name: str, limit: int) -> None:
        self.name, self.limit = name, limit
        self.size = self.members = 0

    def documents(self, member: str, data: bytes, depth: int) -> Iterator[Document]:
        contents = self._contents(data)
        if contents is None:
            yield Document(member, data)
            return
        if depth == limits.ARCHIVE_DEPTH:
            raise InputError(f"{self.name} nests archives more than {limits.ARCHIVE_DEPTH} deep: unpack it first.")
        for inner, content in contents:
            yield from self.documents(f"{member}/{inner}".strip("/"), content, depth + 1)

    def _contents(self, data: bytes) -> Iterator[tuple[str, bytes]] | None:
        packed = io.BytesIO(data)
        if (stream := decompressed(packed)) is not packed:
            return self._stream(stream)
        if data[257:263] in (b"ustar\0", b"ustar "):
            return self._tar(packed)
        if data.startswith((b"PK\3\4", b"PK\5\6")):
            archive = zipfile.ZipFile(packed)
            self._spend(sum(entry.file_size for entry in archive.infolist()), len(archive.infolist()))
            return None if _WORKBOOK_PARTS & set(archive.namelist()) else self._zip(archive)
        return None

    def _stream(self, stream: IO[bytes]) -> Iterator[tuple[str, bytes]]:
        # Measured before it is kept, so that a file past the limit costs no memory.
        while chunk := stream.read(limits.MEGABYTE):
            self._spend(len(chunk), 0)
        stream.seek(0)
        yield "", stream.read()

    def _zip(self, archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            if entry.flag_bits & 1:
                raise InputError(f"{self.name} needs a password: unpack it first.")
            if not entry.is_dir() and not is_beside_data(Path(entry.filename)):
                with archive.open(entry) as file:
                    yield entry.filename, file.read(entry.file_size)

    def _tar(self, packed: IO[bytes]) -> Iterator[tuple[str, bytes]]:
        with tarfile.open(fileobj=packed, mode="r:") as archive:
            for entry in archive:
                self._spend(entry.size if entry.issparse() else 0, 1)
                if entry.isfile() and not is_beside_data(Path(entry.name)) and (file := archive.extractfile(entry)):
                    yield entry.name, file.read()

    def _spend(self, size: int, members: int) -> None:
        self.size += size
        self.members += members
        if self.size > self.limit:
            raise InputError(f"{self.name} unpacks to more than {self.limit // limits.MEGABYTE:,} MB: split it.")
        if self.members > limits.ARCHIVE_MEMBERS:
            raise InputError(f"{self.name} holds more than {limits.ARCHIVE_MEMBERS:,} files: unpack it first.")
