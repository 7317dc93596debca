"""The runtime stands on the standard library alone, and on little of it."""

import ast
import subprocess
import sys

from reference_driver import COMMAND, PACKAGE


def foreign_imports(path):
    depth = len(path.relative_to(PACKAGE).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level > depth:
            yield "." * node.level + (node.module or "")
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_it_imports_only_the_standard_library():
    imported = {name for path in PACKAGE.rglob("*.py") for name in foreign_imports(path)}
    outside = {name for name in imported if name.partition(".")[0] not in sys.stdlib_module_names}
    assert outside == {"jan_conformance.reference.main", "jan_conformance.reference.scripted.start"}


def test_it_starts_without_the_slow_modules():
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "cli", "agent", "rpc"]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=True, env={})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jan_conformance.reference.methods" in loaded
    assert loaded.isdisjoint({"argparse", "json", "re", "socket", "threading", "tomllib", "typing"})
