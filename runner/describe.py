"""Which tools a task offers, found without running any of its code."""

import ast
import asyncio

from ..contracts.errors import InputError
from ..contracts.plan import TaskContent
from ..store.archives import Archives
from .tools import offered


async def tool_names(content: TaskContent, archives: Archives) -> list[str]:
    """The names that the agent would be given."""
    if not content.tools:
        return offered(content.task, ())
    folder = await asyncio.to_thread(archives.folder, content.tools)
    try:
        body = ast.parse((folder / "tools.py").read_bytes()).body
    except SyntaxError as error:
        raise InputError(f"{content.source}/{content.task.tools_file}:{error.lineno}: {error.msg}") from None
    functions = (node.name for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return offered(content.task, (name for name in functions if not name.startswith("_")))
