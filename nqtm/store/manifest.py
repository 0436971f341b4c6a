"""The store's one mutable file. Replacing it is what commits a change."""

import hashlib
import json
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from nqtm.base.files import check_format
from nqtm.base.options import ReadOptions
from nqtm.base.records import Record
from nqtm.errors import InputError
from nqtm.sources.headlines import Reading
from nqtm.sources.urls import Validators, is_url

FORMAT = 1
NAME = "manifest.json"


class Part(Record):
    file: str
    rows: int
    bytes: int


class Origin(Record):
    """What is known of one file, folder, glob or URL."""

    source: str
    options: ReadOptions = ReadOptions()
    readings: list[Reading] = []
    stamp: str | None = None
    """A file's size and times, which spare hashing it."""
    digest: str | None = None
    validators: Validators = Validators()
    unchanged_is_enough: bool = False
    """False once the store may lack rows of it, so that it is read again even if it has not changed."""
    shares_rows: bool = False
    """Some of its rows were already stored, perhaps under another source."""
    held_back: bool = False
    """A poll left out forgotten rows of it, which naming it may take in again."""
    members: list[str] = []
    """The keys of the files of a folder or a glob, or of the feeds of an OPML list."""
    checked: datetime | None = None
    succeeded: datetime | None = None
    failures: int = 0
    error: str | None = None
    not_before: datetime | None = None


class Manifest(Record):
    format: int = FORMAT
    ingests: int = 0
    parts: list[Part] = []
    rejected: str | None = None
    forgotten: str | None = None
    origins: dict[str, Origin] = {}


def origin_key(source: str) -> str:
    """A path, or the hash of a URL, since that may hold a token."""
    return hashlib.sha256(source.encode()).hexdigest() if is_url(source) else source


def read_manifest(folder: Path) -> Manifest:
    path = folder / NAME
    try:
        stored = json.loads(path.read_bytes())
        check_format(f"The store in {folder}", stored["format"], FORMAT)
        return Manifest.model_validate(stored)
    except (FileNotFoundError, NotADirectoryError):
        return Manifest()
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, ValidationError):
        raise InputError(f"{path} is damaged: restore the folder {folder} from a backup.") from None
