"""Tells an agent of the skills in a task's `skills_dir`, which it may then read with its shell."""

import re
import shlex

import yaml

from trialyard.core.json import mapping
from trialyard.core.stops import Stop, Stopped
from trialyard.runner.sandbox.sandbox import Sandbox

MAX_SKILLS = 200

_LIST_SECONDS = 30
_FRONT_MATTER = re.compile(r"\ufeff?---\s*?\n(.{0,10000}?)\n---", re.S)


async def skills_notice(sandbox: Sandbox, folder: str) -> str:
    """What follows each instruction: every skill's file and description. Raises Stopped where there is no folder."""
    listing = f'cd {shlex.quote(folder)} || exit; for f in "$PWD"/*/SKILL.md; do [ ! -f "$f" ] || echo "$f"; done'
    result = await sandbox.run(listing, _LIST_SECONDS)
    if result.exit_code:
        raise Stopped(Stop.BAD_INITIAL_STATE, f"skills_dir: the image has no folder {folder}")
    paths = result.text.splitlines()
    if len(paths) > MAX_SKILLS:
        raise Stopped(Stop.BAD_INITIAL_STATE, f"skills_dir: {folder} is over the limit of {MAX_SKILLS} skills")
    lines = [f"- {path}: {_description(await sandbox.read_text(path) or '')}".removesuffix(": ") for path in paths]
    if not lines:
        return ""
    return "\n\nThese skills are available. Read a skill's file before you use it.\n" + "\n".join(lines)


def _description(text: str) -> str:
    found = _FRONT_MATTER.match(text)
    try:
        description = mapping(yaml.load(found[1], yaml.BaseLoader)).get("description") if found else None
    except (yaml.YAMLError, RecursionError):
        return ""
    return " ".join(description.split()) if isinstance(description, str) else ""
