"""The `trialyard` program: finds the commands, and turns errors into messages and exit statuses."""

import importlib
import os
import pkgutil
import sys
import traceback

from trialyard.cli import commands
from trialyard.cli.app import PANELS, Exit, app
from trialyard.core.errors import InputError, TrialyardError
from trialyard.core.masking import printable, without_keys

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")
app.registered_commands.sort(key=lambda command: PANELS.index(command.rich_help_panel or ""))


def main() -> None:
    """Runs the command line."""
    try:
        app()
    except TrialyardError as error:
        print(f"trialyard: {printable(without_keys(str(error)))}", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT if isinstance(error, InputError) else Exit.UNFINISHED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        print(without_keys(traceback.format_exc()), end="", file=sys.stderr)
        print("trialyard: this is a bug in Trialyard. Whatever was stored is intact.", file=sys.stderr)
        sys.exit(Exit.CRASH)
