"""Brings an attempt's tools into its sandbox, before the agent's clock starts."""

import asyncio
import importlib
from contextlib import AsyncExitStack

from trialyard.core.plan import TaskContent
from trialyard.runner.resources import RunResources
from trialyard.runner.sandbox.sandbox import Sandbox
from trialyard.runner.tools.toolbox import TaskTool, Toolbox


async def equip(
    content: TaskContent,
    sandbox: Sandbox,
    supplies: RunResources,
    stack: AsyncExitStack,
    versions: list[str],
) -> Toolbox:
    """MCP connections close with `stack`, and what each server says that it is goes in `versions`."""
    folder = await supplies.folder(content.tools)
    own = await sandbox.load_tools((folder / "tools.py").read_text("utf-8-sig")) if folder else []
    served: list[TaskTool] = []
    for server in content.task.environment.mcp:
        await asyncio.to_thread(importlib.import_module, ".mcp_client", __package__)  # it would stall other attempts
        from trialyard.runner.tools.mcp_client import McpConnection

        await sandbox.extend("pipes")
        await stack.enter_async_context((connection := McpConnection(server, sandbox.link)).opened())
        served += connection.tools
        versions.append(supplies.run.mask(connection.version))
    return Toolbox(content.task, sandbox.link, own, served)
