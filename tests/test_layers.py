"""The table of modules in docs/architecture.md is true."""

import ast
import re

from tests.helpers import ROOT

PACKAGE = ROOT / "pydecode"
EXCEPTIONS = {("context", "_devices"), ("ndarray", "_devices")}
PURE = ["audio.timeline", "_read.plan", "_read.byte_ranges", "_devices.schedule"]


def rows_by_module():
    section = (ROOT / "docs/architecture.md").read_text().split("\n## ")[1]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                if match := re.match(r"pydecode\.([a-z_]\w*)", start + alias.name):
                    yield match[1]


def test_every_module_has_a_row_and_imports_none_above_it():
    rows = rows_by_module()
    owners = {path: path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    owners = {path: name.removesuffix(".py") for path, name in owners.items() if name[:2] != "__"}
    assert set(owners.values()) == set(rows)
    edges = {(owner, other) for path, owner in owners.items() for other in imported_by(path)}
    assert {(a, b) for a, b in edges if b in rows and rows[b] < rows[a]} == EXCEPTIONS


def test_pure_modules_reach_no_extension():
    pending, reached = [f"pydecode.{name}" for name in PURE], set()
    while pending:
        name = pending.pop()
        path = ROOT / f"{name.replace('.', '/')}.py"
        if name not in reached and path.exists():
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom):
                    pending += [f"{node.module}.{alias.name}" for alias in node.names]
                    pending.append(node.module)
        reached.add(name)
    assert "pydecode.index.slots" in reached
    assert [name for name in reached if name.startswith("pydecode._ext")] == []
