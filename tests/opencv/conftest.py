import sys

import pytest


@pytest.fixture(autouse=True)
def no_opencv(monkeypatch):
    """Whether or not it is installed."""
    monkeypatch.setitem(sys.modules, "cv2", None)
    monkeypatch.setenv("no_proxy", "*")
