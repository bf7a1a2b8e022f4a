"""Installing from source, outside the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.install

# Optimised code is not the point here, and takes three times as long.
QUICK = {**os.environ, "CFLAGS": "-O0", "PYTHONPATH": ""}
READ = """
import sys, pydecode
assert pydecode.__file__.startswith(sys.argv[1]), pydecode.__file__
print(pydecode.VideoReader(sys.argv[2], index=False)[[29, 3]].shape)
"""


def run(*command, cwd, **variables):
    return subprocess.run(
        command, cwd=cwd, env={**QUICK, **variables}, capture_output=True, text=True, check=False
    )


def succeed(*command, cwd, **variables):
    result = run(*command, cwd=cwd, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip_install(source, folder, *options, **variables):
    command = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-cache-dir", *options]
    return run(*command, "--target", folder / "site", source, cwd=folder, **variables)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A copy of the files that a new clone has."""
    folder = tmp_path_factory.mktemp("sources")
    for name in ("setup.py", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for name in ("pydecode", "vendor"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "*.pyc"))
    return folder


def as_sdist(sources):
    succeed(sys.executable, "-m", "build", "--sdist", "--no-isolation", cwd=sources)
    [sdist] = sources.glob("dist/*.tar.gz")
    with tarfile.open(sdist) as archive:
        found = [Path(name) for name in archive.getnames() if name.endswith((".c", ".so"))]
    # The converter is written in C. Nothing that is generated may be there.
    assert {(path.parent.name, path.suffix) for path in found} == {("kernel", ".c")}
    return sdist


def as_git_url(sources):
    succeed("git", "init", cwd=sources)
    succeed("git", "add", ".", cwd=sources)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    succeed("git", *author, "commit", "--no-gpg-sign", "-m", "Test", cwd=sources)
    return f"git+{sources.as_uri()}"


@pytest.mark.parametrize("form", [as_git_url, as_sdist, str], ids=["git", "sdist", "folder"])
def test_pip_install(form, sources, tmp_path):
    result = pip_install(form(sources), tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    site, video = str(tmp_path / "site"), ROOT / "tests/fixtures/indexed.mp4"
    shape = succeed(sys.executable, "-c", READ, site, video, cwd=tmp_path, PYTHONPATH=site)
    assert shape == "(2, 72, 96, 3)\n"
    assert all(path.name.endswith(".abi3.so") for path in tmp_path.rglob("*.so"))


def test_importing_the_uncompiled_source_says_what_to_do(sources):
    result = run(sys.executable, "-c", "import pydecode", cwd=sources)
    assert "not compiled" in result.stderr
    assert "make build" in result.stderr


def test_a_missing_ffmpeg_names_the_packages(sources, tmp_path):
    result = pip_install(sources, tmp_path, PKG_CONFIG_LIBDIR=str(tmp_path), PKG_CONFIG_PATH="")
    assert result.returncode
    assert "apt install pkg-config libavformat-dev" in result.stdout + result.stderr
