"""An edit to the corpus remakes the files that it can change, and no others."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HEADER = "from tests.corpus.registry import case\nfrom tests.corpus.store import video\n"
MODULES = {
    "helper.py": "WORD = 'one'",
    "cases/__init__.py": "from tests.corpus.cases import base, copy, other",
    "cases/base.py": HEADER
    + "from tests.corpus.helper import WORD\n"
    + "case('base.txt', '', None)(lambda out: (print('base'), out.write_text(WORD)))",
    "cases/copy.py": HEADER
    + "case('copy.txt', '', None)(lambda out: (print('copy'), out.hardlink_to(video('base'))))",
    "cases/other.py": HEADER
    + "case('other.txt', '', None)(lambda out: (print('other'), out.write_text('')))",
}


@pytest.mark.parametrize(
    ("edited", "remade"),
    [
        ("helper.py", {"base", "copy"}),
        ("cases/base.py", {"base", "copy"}),
        ("cases/copy.py", {"copy"}),
        ("cases/__init__.py", set()),
    ],
)
def test_an_edit_remakes_what_depends_on_it(tmp_path, edited, remade):
    corpus = tmp_path / "tests" / "corpus"
    shutil.copytree(Path(__file__).parent / "corpus", corpus)
    (corpus.parent / "__init__.py").touch()
    for name, text in MODULES.items():
        (corpus / name).write_text(text)

    def built():
        script = "from tests.corpus import video; video('copy'), video('other'), video('base')"
        return set(
            subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
        )

    assert built() == {"base", "copy", "other"}
    (corpus / edited).write_text(f"{MODULES[edited]}\n# An edit.")
    assert built() == remade
