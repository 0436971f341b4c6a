import sys

import pytest

from nqtm.base import code
from nqtm.base.code import code_hash

FILES = {
    "__init__": "",
    "stage": """
from . import limits
from .helpers import used

def run():
    from .late import imported
    return used() + imported() + limits.MOST

def beside():
    return 1
""",
    "helpers": "FACTOR = 2\nprint(end='')\n\ndef used():\n    return FACTOR\n\ndef unused():\n    return 3\n",
    "late": "def imported():\n    return 4\n",
    "limits": "MOST = 5\n",
}


@pytest.fixture
def hash_after(tmp_path, monkeypatch):
    """The hash of a made-up package's stage, after a replacement in its source."""
    (tmp_path / "madeup").mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    def run():
        pass

    run.__module__, run.__qualname__ = "madeup.stage", "run"

    def hashed(old="", new=""):
        for name, source in FILES.items():
            (tmp_path / "madeup" / f"{name}.py").write_text(source.replace(old, new) if old else source)
        code._read.cache_clear()
        code_hash.cache_clear()
        return code_hash(run)

    yield hashed
    sys.modules.pop("madeup", None)


@pytest.mark.parametrize("old", ["used() +", "FACTOR = 2", "return 4", "MOST = 5", "print(end='')"])
def test_any_code_that_a_stage_reaches_counts(hash_after, old):
    assert hash_after() != hash_after(old, f"{old} + 0" if old[-1] != "+" else "used() -")


@pytest.mark.parametrize("old", ["return 1", "return 3"])
def test_code_beside_it_does_not(hash_after, old):
    assert hash_after() == hash_after(old, "return 9")


@pytest.mark.parametrize(("old", "new"), [(".helpers", ".moved"), ("def imported", "def renamed")])
def test_code_that_is_not_there_is_an_error(hash_after, old, new):
    with pytest.raises(ModuleNotFoundError, match="not there"):
        hash_after(old, new)
