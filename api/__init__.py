"""Trialyard from Python. The names here and the commands are public; every other module may change."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..contracts.errors import InfrastructureError as InfrastructureError
    from ..contracts.errors import InputError as InputError
    from ..contracts.errors import TrialyardError as TrialyardError
    from ..contracts.evidence import Evidence as Evidence
    from ..contracts.progress import Progress as Progress
    from ..contracts.settings import Settings as Settings
    from ..contracts.text import normalise as normalise
    from ..report.model import Report as Report
    from ..runner.agents.interface import Tools as Tools
    from ..runner.agents.interface import Trial as Trial
    from .deciding import compare as compare
    from .deciding import gate as gate
    from .importing import import_logs as import_logs
    from .importing import import_results as import_results
    from .regrading import regrade as regrade
    from .reports import export as export
    from .reports import export_atif as export_atif
    from .reports import report as report
    from .reports import runs as runs
    from .rerunning import rerun as rerun
    from .running import resume as resume
    from .running import run as run
    from .trials import show as show
    from .validating import validate as validate

# Imported on first use: every attempt of a Python agent imports this package, and needs almost none of it.
_MODULES = {
    "..contracts.errors": ("InfrastructureError", "InputError", "TrialyardError"),
    "..contracts.evidence": ("Evidence",),
    "..contracts.progress": ("Progress",),
    "..contracts.settings": ("Settings",),
    "..contracts.text": ("normalise",),
    "..report.model": ("Report",),
    "..runner.agents.interface": ("Tools", "Trial"),
    ".deciding": ("compare", "gate"),
    ".importing": ("import_logs", "import_results"),
    ".regrading": ("regrade",),
    ".reports": ("export", "export_atif", "report", "runs"),
    ".rerunning": ("rerun",),
    ".running": ("resume", "run"),
    ".trials": ("show",),
    ".validating": ("validate",),
}

if not TYPE_CHECKING:
    __all__ = sorted(name for names in _MODULES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(module, __name__), name)
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
