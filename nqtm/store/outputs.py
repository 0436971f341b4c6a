"""What no `output` may replace: the workspace's own files, and the sources of its texts."""

from contextlib import suppress
from pathlib import Path

from nqtm.errors import InputError
from nqtm.sources.files import locate
from nqtm.sources.rows import Rows
from nqtm.sources.urls import is_url
from nqtm.store.manifest import read_manifest
from nqtm.store.sources import saved_sources
from nqtm.workspace import Workspace


def require_nothing_lost(workspace: Workspace, output: str | Path, read: Rows | None = None) -> None:
    """Refuse an `output` that would cost anything. Only the one file that was `read` may get its table back."""
    path = Path(output).expanduser().resolve()
    places = (getattr(workspace, name) for name, member in vars(Workspace).items() if isinstance(member, property))
    if any(path.is_relative_to(place.resolve()) for place in places):
        raise InputError(f"`output` {output} is among the workspace's own files: give a path outside {workspace.root}.")
    if not path.is_file():
        return
    if read is not None and _is_among(path, read.files):
        if not read.fits_back_into(path):
            raise InputError(f"`output` {output} is also the input, and would lose some of it: give another name.")
    elif _is_among(path, _source_files(workspace)):
        raise InputError(f"`output` {output} is a source of this workspace, and would be lost: give another name.")


def _is_among(path: Path, files: list[Path]) -> bool:
    return any(file.exists() and file.samefile(path) for file in files)


def _source_files(workspace: Workspace) -> list[Path]:
    """The files that texts came from, and those that the next poll would read first."""
    origins = read_manifest(workspace.store).origins
    files = [Path(key) for key, origin in origins.items() if not is_url(origin.source) and origin.digest]
    for source in saved_sources(workspace):
        with suppress(InputError):  # A folder may be empty, or gone.
            files += [] if is_url(source) else [file for file in locate(source) if str(file) not in origins]
    return files
