"""Old import path, until its last importers have moved."""

from trialyard.core.check import BUILT_IN_CRITERIA as BUILT_IN_CRITERIA
from trialyard.graders.checks.answer import AnswerCheck as AnswerCheck
from trialyard.graders.checks.answer import OracleCheck as OracleCheck
from trialyard.graders.checks.judge import JudgeCheck as JudgeCheck
from trialyard.graders.checks.python import PythonCheck as PythonCheck
