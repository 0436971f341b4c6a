"""Writing files so that a crash leaves nothing half-done, and recognising them again."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nqtm.errors import InputError

DRAFTS = ".*.????????.[to][ml][pd]"  # What `replacing` leaves if it is killed: a .tmp or a .old.


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path` for a file or a folder, and move it into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    token = uuid.uuid4().hex[:8]
    draft, old = path.with_name(f".{path.name}.{token}.tmp"), path.with_name(f".{path.name}.{token}.old")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():  # A rename replaces a file, but not a folder that holds anything.
            path.rename(old)
        elif draft.is_file():  # After a power cut, the rename may else be on the disk and the content not.
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if path.is_file():  # A user may have made it private.
                shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        remove(draft)
    remove(old)


@contextmanager
def writing_output(path: Path) -> Iterator[Path]:
    """`replacing`, for a file that a user named, and so can name otherwise."""
    try:
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}): choose another file.") from None


def remove(path: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def mark_used(cached: Path) -> None:
    """`nqtm gc` goes by when a cache was last used."""
    with suppress(OSError):  # A workspace may be readable only.
        os.utime(cached)


def content_hash(path: Path) -> str:
    """The SHA-256 of a file's bytes, or of the names and bytes of a folder's files (compiled Python aside)."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    for member in sorted(path.rglob("*")):
        if member.is_file() and member.suffix != ".pyc":
            digest.update(f"{member.relative_to(path).as_posix()}\0{content_hash(member)}\0".encode())
    return digest.hexdigest()


def check_format(what: str, found: int, supported: int) -> None:
    """Refuse something that a later release stored."""
    if found > supported:
        raise InputError(f"{what} has format {found}, and this nqtm reads formats up to {supported}: upgrade nqtm.")
