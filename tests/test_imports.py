"""Imports run one way, and a plain run pays for nothing that it does not use."""

import ast
import subprocess
import sys
from pathlib import Path

import networkx
import pytest

ROOT = Path(__file__).parents[1]

# What each part may not import.
ABOVE_TOOLS = ["emu.cli", "emu.hosts", "emu.card", "emu.tinygrad"]
FORBIDDEN = {
    "_rdnasim": ["isa", "sqtt", "emu"],
    "isa": ["sqtt", "emu", "tinygrad"],
    "sqtt": ["emu", "tinygrad"],
    "emu/codegen": ["emu.semantics", "emu.engine", "emu.timing", "emu.device", "emu.tools", *ABOVE_TOOLS],
    "emu/semantics": ["emu.engine", "emu.timing", "emu.device", "emu.tools", *ABOVE_TOOLS],
    "emu/engine": ["emu.timing", "emu.tools", *ABOVE_TOOLS],
    "emu/timing": ["emu.codegen", "emu.semantics", "emu.device", "emu.tools", *ABOVE_TOOLS],
    "emu/device": ["emu.tools", *ABOVE_TOOLS],
    "emu/tools": ABOVE_TOOLS,
    "emu/hosts": ["emu.cli"],
    "emu": ["tests", "benchmarks", "hwtests", "scripts"],
}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", FORBIDDEN)
def test_imports_run_one_way(part):
    imports = [(file.name, name) for file in (ROOT / part).rglob("*.py") for name in imported_by(file)]
    prefixes = tuple(f"{name}." for name in FORBIDDEN[part])
    assert imports
    assert [(file, name) for file, name in imports if f"{name}.".startswith(prefixes)] == []


def test_imports_make_no_circle():
    """Those inside functions, and those for types alone, count too."""
    files = [file for package in ("_rdnasim", "isa", "sqtt", "emu") for file in (ROOT / package).rglob("*.py")]
    modules = {".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file for file in files}
    graph = networkx.DiGraph(
        (module, name if name in modules else name.rpartition(".")[0])
        for module, file in modules.items()
        for name in imported_by(file)
    )
    assert graph.has_edge("emu.tools.device", "emu.device.state")
    assert [circle for circle in networkx.strongly_connected_components(graph) if len(circle) > 1] == []


def test_a_run_imports_nothing_heavy():
    script = f"""
import sys
from emu.cli import main
assert main(["run", {str(ROOT / "examples/saxpy.s")!r}, "--arg=zeros:f32:32", "--arg=zeros:f32:32", "--arg=f32:1"]) == 0
sys.exit(" ".join({{"numba", "networkx", "tinygrad", "rich", "matplotlib", "pydantic"}} & sys.modules.keys()) or 0)
"""
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr


@pytest.mark.parametrize("package", ["isa", "sqtt", "emu"])
def test_every_public_name_is_there_and_documented(package):
    module = __import__(package)
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []
    assert [name for name in module.__all__ if f"`{name}`" not in (ROOT / "docs/api.md").read_text("utf-8")] == []
