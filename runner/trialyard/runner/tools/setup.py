"""Brings an attempt's tools and harness into its sandbox, before the agent's clock starts."""

import asyncio
import importlib
from contextlib import AsyncExitStack

from trialyard.core.agent import CommandAgent
from trialyard.core.plan import PlannedAgent, TaskContent
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.guest.wire import GuestError
from trialyard.runner.resources import RunResources
from trialyard.runner.sandbox.sandbox import Sandbox
from trialyard.runner.tools.toolbox import TaskTool, Toolbox


async def equip(
    content: TaskContent,
    agent: PlannedAgent,
    sandbox: Sandbox,
    supplies: RunResources,
    stack: AsyncExitStack,
    versions: list[str],
) -> Toolbox:
    """MCP connections close with `stack`, and what each server says that it is goes in `versions`."""
    if isinstance(agent.spec, CommandAgent):
        await sandbox.extend("relay")
        try:
            if harness := await supplies.archive(agent.code):
                await sandbox.upload(harness, "harness")
        except GuestError as refusal:
            raise Stopped(Stop.BAD_INITIAL_STATE, f"the harness could not be unpacked: {refusal}") from None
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
