import pytest

from nqtm.base.files import content_hash, replacing


def test_a_failed_write_leaves_the_old_folder_and_nothing_else(tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "old").write_text("old")
    before = content_hash(tmp_path)
    with pytest.raises(ZeroDivisionError), replacing(folder) as draft:
        draft.mkdir()
        (draft / "new").write_text(str(1 / 0))
    assert content_hash(tmp_path) == before and list(tmp_path.iterdir()) == [folder]

    with replacing(folder) as draft:
        draft.mkdir()
        (draft / "new").write_text("old")
    assert content_hash(tmp_path) != before and sorted(tmp_path.rglob("*")) == [folder, folder / "new"]
