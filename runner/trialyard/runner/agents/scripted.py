"""Agents that replay a task's scripts: `reference`, `noop`, counter-examples, and one that slips by chance."""

import random

from trialyard.core.agent import ScriptedAgent
from trialyard.core.plan import PlannedAgent
from trialyard.core.task import Script
from trialyard.core.validation import EXTREMES
from trialyard.runner.episode import Episode
from trialyard.runner.resources import RunResources
from trialyard.runner.tools.extremes import try_extremes


async def play(spec: ScriptedAgent, agent: PlannedAgent, episode: Episode, _: RunResources) -> None:
    """Takes each step whatever came of the last."""
    if spec.script == EXTREMES:
        await try_extremes(episode)
        return
    scripts = episode.content.scripts
    script = Script() if spec.script == "noop" else scripts[spec.script]
    if spec.slip:
        chance = random.Random(f"{episode.seed} {agent.name}")
        wrong = sorted(name for name in scripts if name.startswith("counterexamples/"))
        if chance.random() < spec.slip:
            script = scripts[chance.choice(wrong)] if wrong else Script()
    episode.open()
    for step in script.steps:
        if step.tool is not None:
            await episode.call(step.tool, step.args)
        else:
            await episode.reply(step.say or "")
    if script.answer or episode.answer is None or episode.transcript[-1].role != "assistant":
        episode.conclude(script.answer)
