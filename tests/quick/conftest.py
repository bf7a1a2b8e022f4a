import pytest

from tests.helpers import count_scans


@pytest.fixture
def scans(monkeypatch, tmp_path):
    """A list that grows with each full scan. The cache starts empty."""
    monkeypatch.setenv("PYDECODE_CACHE_DIR", str(tmp_path / "cache"))
    return count_scans(monkeypatch)
