"""Whatever was given as a reference, ready for scoring."""

import logging
import tempfile
import weakref
from pathlib import Path

from nqtm.base.files import content_hash, remove
from nqtm.errors import InputError
from nqtm.evaluation.reference import index
from nqtm.evaluation.reference.index import Reference
from nqtm.workspace import Workspace


def open_reference(path: str | Path, cache: Path | None = None) -> Reference:
    """Open an index. A corpus is indexed first: once, in a folder under `cache`, or else for as long as it is used."""
    if (folder := _index_folder(path)) is not None:
        return index.open_index(folder)
    from nqtm.evaluation.reference.build import build_reference

    if cache is not None:
        folder = cache / f"reference-{index.FORMAT}-{reference_fingerprint(path)[:16]}"
        build_reference(path, folder)
        return index.open_index(folder)
    folder = Path(tempfile.mkdtemp(prefix="nqtm-reference-"))
    try:
        build_reference(path, folder)
    except BaseException:
        remove(folder)
        raise
    reference = index.open_index(folder)
    weakref.finalize(reference, remove, folder)
    return reference


def reference_fingerprint(path: str | Path) -> str:
    """A text that changes when the corpus or the index does."""
    if (folder := _index_folder(path)) is not None:
        index.open_index(folder)
        return content_hash(folder / index.MANIFEST)
    from nqtm.evaluation.reference.documents import find_files, fingerprint

    return fingerprint(find_files([path]))


def _index_folder(path: str | Path) -> Path | None:
    folder = Path(path).expanduser()
    return folder if index.is_index(folder) else None


def open_for_workspace(workspace: Workspace, given: str | Path | None) -> Reference:
    """The reference that was given, else the workspace's. Scoring creates no workspace."""
    if not (path := given or workspace.settings().reference):
        raise InputError("There is no reference to score on: give `reference`, a corpus or an index of one.")
    if workspace.root.is_dir() or _index_folder(path):
        return open_reference(path, workspace.references)
    opened = open_reference(path)
    remark = "Indexed %s for this command alone. To keep an index, run `nqtm reference build`."
    logging.getLogger(__name__).info(remark, opened.name)
    return opened
