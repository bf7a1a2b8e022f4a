"""The examples in the docs run, and their links lead somewhere."""

import re

import pytest

import pydecode
from tests.corpus import encode, x264
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/serving.md"])
def test_examples_run(page, tmp_path, monkeypatch, torch):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    encode(tmp_path / "video.mp4", x264(), count=250)
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples:
        exec(example, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text().lower()
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_reference_names_all_that_is_exported():
    manual = "".join(page.read_text() for page in PAGES)
    names = {*pydecode.__all__, *pydecode.ndarray.__all__}
    assert sorted(name for name in names if not re.search(rf"[`.]{name}\b", manual)) == []
