"""From a source as the user wrote it to the files that it means."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from nqtm.errors import InputError
from nqtm.sources.urls import is_url, is_web, redact

# What sits beside data in a folder or an archive: hidden files, Office's lock files, and the papers that come with it.
_BESIDE_DATA = re.compile(r"\..+|~\$.*|__MACOSX|(?i:readme|licen[cs]e|copying|changelog)([._-].*)?|.*\.(md|py|ipynb)")


def absolute(source: str, folder: Path = Path()) -> str:
    """The form of a source that means the same from anywhere. A relative path counts from `folder`."""
    if is_web(source):
        return source
    if source.lower().startswith("file://"):
        source = url2pathname(urlsplit(source).path)
    elif is_url(source):
        raise InputError(f"Cannot read {redact(source)}: give a URL that starts with http:// or https://, or a path.")
    if not source.strip():
        raise InputError("A source is empty: give a file, a folder, a glob or a URL.")
    if (query := re.search(r"\?\w+=", source)) and not (folder / source).exists():
        raise InputError(f"{source[: query.start()]} is no file: start a URL with https://.")
    # Path.expanduser raises an error for a name such as ~old.csv.
    return str((folder / os.path.expanduser(source)).resolve())  # noqa: PTH111


def is_beside_data(path: Path) -> bool:
    return any(_BESIDE_DATA.fullmatch(part) for part in path.parts if part != "..")


def locate(source: str) -> list[Path]:
    """The files of an absolute path or glob, in order."""
    path = Path(source)
    if path.is_dir():
        files = _files_in(path)
    elif path.exists():
        return [path]
    elif re.search(r"[*?\[]", source):
        matches = map(Path, glob.glob(source, recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
        files = [file for match in matches for file in (_files_in(match) if match.is_dir() else [match])]
    else:
        raise InputError(f"{source} does not exist: check the path, or start a URL with https://.")
    files = sorted({file.resolve() for file in files if file.is_file()})
    if not files:
        raise InputError(f"{source} holds no files: check the path.")
    return files


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}): check the path and its permissions.") from None


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if not is_beside_data(path.relative_to(folder))]
