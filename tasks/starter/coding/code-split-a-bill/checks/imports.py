"""Follows the imports of bill.py through the workspace, without running any of it."""

import ast
import sys
from pathlib import Path


def imported_by(path):
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):  # hidden.py fails such a file
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_only_the_standard_library_is_imported():
    files = [Path("bill.py")]
    for path in files:
        for name in set(imported_by(path)) - sys.stdlib_module_names:
            own = Path(f"{name}.py")
            assert own.is_file(), f"{path} imports {name}"
            if own not in files:
                files.append(own)
