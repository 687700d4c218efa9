"""The checks that a task file may hold. Each is a mapping that one key selects."""

from typing import Annotated, cast, get_args

from pydantic import PlainValidator, SerializeAsAny

from trialyard.core.base import unknown_key
from trialyard.core.checks.answer import AnswerCheck, JudgeCheck, OracleCheck, PythonCheck, SecretCheck
from trialyard.core.checks.base import BaseCheck
from trialyard.core.checks.state import (
    CommandCheck,
    FileCheck,
    RewardCheck,
    SqlCheck,
    TestsCheck,
    UnchangedFilesCheck,
    UnchangedRowsCheck,
)
from trialyard.core.checks.trajectory import (
    ApprovedCheck,
    AvoidCheck,
    BudgetCheck,
    CalledCheck,
    NeverCheck,
    OnlyCheck,
    OrderCheck,
    RecoversCheck,
    SaidCheck,
    StartCheck,
)

StateCheck = CommandCheck | TestsCheck | RewardCheck | FileCheck | SqlCheck | UnchangedFilesCheck | UnchangedRowsCheck
TrajectoryCheck = (
    CalledCheck
    | NeverCheck
    | OnlyCheck
    | SaidCheck
    | OrderCheck
    | ApprovedCheck
    | StartCheck
    | AvoidCheck
    | RecoversCheck
    | BudgetCheck
)
_AnyCheck = StateCheck | TrajectoryCheck | AnswerCheck | OracleCheck | SecretCheck | PythonCheck | JudgeCheck

KINDS: dict[str, type[BaseCheck]] = {check.kind: check for check in get_args(_AnyCheck)}


def _select(data: object) -> BaseCheck:
    if isinstance(data, BaseCheck):
        return data
    keys = list(cast(dict[str, object], data)) if isinstance(data, dict) else []
    kinds = [key for key in keys if key in KINDS]
    if len(kinds) == 1:
        return KINDS[kinds[0]].model_validate(data)
    if kinds:
        raise ValueError(f"`{kinds[0]}` and `{kinds[1]}` are two checks; start each with its own '- '")
    options = {field.alias or name for check in KINDS.values() for name, field in check.model_fields.items()}
    if stray := [key for key in keys if key not in options]:
        raise unknown_key(stray[0], KINDS)
    raise ValueError(f"a check is a mapping with one of these keys: {', '.join(KINDS)}")


Check = SerializeAsAny[Annotated[_AnyCheck, PlainValidator(_select)]]
