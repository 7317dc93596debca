"""One name means one thing."""

import ast
import collections

from support import ROOT


def test_no_two_classes_share_a_name():
    """The reference runtime is a program of its own."""
    files = collections.defaultdict(list)
    for path in (*ROOT.glob("conformance/**/*.py"), *ROOT.glob("cases/*.py")):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and "reference" not in path.relative_to(ROOT).parts:
                files[node.name.lstrip("_")].append(path.name)

    assert {name: found for name, found in files.items() if len(found) > 1} == {}
