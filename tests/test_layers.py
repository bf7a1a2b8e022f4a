"""The table of modules in docs/architecture.md is true, and modules keep to themselves."""

import ast
import re
from graphlib import TopologicalSorter

import pytest

from tests.helpers import ROOT

PACKAGE = ROOT / "pydecode"
PURE = ["audio.timeline", "_read.plan", "_read.loops", "_read.byte_ranges", "_devices.schedule"]
# The standard library's own public names.
NOT_PRIVATE = {"_replace", "_asdict", "_getframe", "_thread"}


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


TREES = {name_of(path): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
EXTENSIONS = {name_of(path): path.read_text() for path in PACKAGE.rglob("*.pyx")}


def imported_by(tree):
    """Each module or name, wherever in the file its import stands."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (start + alias.name for alias in node.names)


def import_graph():
    known = {*TREES, *EXTENSIONS}
    graph = {
        module: {name if name in known else name.rpartition(".")[0] for name in imported_by(tree)}
        for module, tree in TREES.items()
    }
    for module, text in EXTENSIONS.items():
        graph[module] = set(re.findall(r"^from (\S+) import", text, re.MULTILINE))
    # The package's own module only gathers names, for users and for the faces on top.
    return {module: others & known for module, others in graph.items() if module != "pydecode"}


def test_every_module_has_a_row_and_imports_none_above_it():
    section = (ROOT / "docs/architecture.md").read_text().split("\n## Modules")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    rows = {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}
    graph = import_graph()
    assert {module.split(".")[1] for module in graph} == {*rows, "__main__"}

    def row(module):
        return rows.get(f"{module}.".split(".")[1], 0)

    assert [(a, b) for a, others in graph.items() for b in others if row(b) < row(a)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(import_graph()).static_order())) > 100


def reached_from(graph, *modules):
    pending, reached = [f"pydecode.{name}" for name in modules], set()
    while pending:
        reached.add(name := pending.pop())
        pending += graph[name] - reached
    return reached


def test_pure_modules_reach_no_extension():
    reached = reached_from(import_graph(), *PURE)
    assert "pydecode.index.av1_references" in reached
    assert [name for name in reached if name.startswith("pydecode._ext")] == []


def test_decoding_knows_no_source():
    reached = reached_from(import_graph(), "_read.execute")
    assert "pydecode._ext.demuxing.storage" in reached
    assert [name for name in reached if name.startswith("pydecode.source")] == []


def is_private(name):
    return re.fullmatch(r"_(?!_.*__$)\w+", name) and name not in NOT_PRIVATE


def trespasses(tree):
    """The private names that a module imports, or reads from an object, and does not define."""
    defined, read = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            defined.add(node.name)
        elif isinstance(node, ast.Attribute):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                read.add(node.attr)
            elif isinstance(node.ctx, ast.Store):
                defined.add(node.attr)
    imported = {name.rpartition(".")[2] for name in imported_by(tree) if name not in TREES}
    return sorted(filter(is_private, read - defined | imported))


def test_no_module_uses_anothers_private_names():
    assert {module: found for module, tree in TREES.items() if (found := trespasses(tree))} == {}


@pytest.mark.parametrize("code", ["index._table", "self.a._table = 1", "from a import _table"])
def test_a_private_name_would_be_noticed(code):
    assert trespasses(ast.parse(code)) == ["_table"]


def test_one_module_handles_forks():
    """`cached_property` has a lock on Python 3.11, which a fork can leave held."""
    signs = re.compile(r"at_fork|getpid|import .*cached_property|functools.cached_prop")
    found = [module for module, tree in TREES.items() if signs.search(ast.unparse(tree))]
    assert sorted(found) == ["pydecode._base.forks", "pydecode._base.system"]


# Asking which system this is, or using what only some systems have.
SYSTEM_IN_PYTHON = re.compile(
    r"sys\.platform|os\.name\b|IS_WINDOWS|hasattr\(os,|getattr\(os,|['\"]/(proc|sys|dev)/"
    r"|(import|from) (ctypes|fcntl|grp|msvcrt|pwd|resource|select|termios|_?winapi|winreg)\b"
    r"|os\.(O_(?!RDONLY|WRONLY|RDWR)|sysconf|sched_|cpu_count|fork|register_at|memfd|posix_|getuid)"
    r"|os\.p(read|write)\b|import mmap"
)
SYSTEM_IN_C = re.compile(
    r"\b(_WIN(32|64)|__(APPLE|MACH|linux|unix|GLIBC|MINGW\d\d)__|UNAME_SYSNAME)\b|from posix\b"
    r"|<(sys/\w+|unistd|pthread|dlfcn|windows|io|fcntl|malloc|poll|time)\.h>"
)


def test_one_module_and_one_header_know_the_system():
    texts = {module: ast.unparse(tree) for module, tree in TREES.items()} | EXTENSIONS
    found = [module for module, text in texts.items() if SYSTEM_IN_PYTHON.search(text)]
    assert found == ["pydecode._base.system"]
    files = [*PACKAGE.rglob("*.p[xy][dx]"), *PACKAGE.rglob("*.[ch]"), *ROOT.glob("vendor/abi/*")]
    assert [file.name for file in files if SYSTEM_IN_C.search(file.read_text())] == ["platform.h"]


def test_one_module_starts_threads():
    signs = re.compile(r"start_new_thread|Thread\(|ThreadPool")
    found = [module for module, tree in TREES.items() if signs.search(ast.unparse(tree))]
    assert found == ["pydecode._threads"]
