"""Typed input that was stored is read back whatever today's rules say of it."""

from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, Field, SerializeAsAny, ValidationError, model_validator

from trialyard.core.base import InputModel, Many, StoredModel
from trialyard.core.errors import InputError
from trialyard.core.plan import Plan, PlannedAgent, PlannedTask, TaskContent
from trialyard.core.settings import Settings
from trialyard.core.stored import Opaque, Stored, stored_kinds
from trialyard.core.task import Task


class Step(InputModel):
    """Today's rules, each stricter than those under which `OLD` was typed."""

    name: Annotated[str, AfterValidator(str.lower)] = Field(max_length=3)
    times: int = Field(default=1, ge=1, alias="repeat")
    then: "Many[Step]" = ()

    @model_validator(mode="after")
    def _short(self):
        if self.then:
            raise ValueError("no steps within steps")
        return self


class Filed(StoredModel):
    steps: Stored[dict[str, Step | None]]


OLD = {"name": "LONG NAME", "repeat": 0, "then": [{"name": "Inner", "repeat": -1, "then": []}]}


def test_no_rule_refuses_or_alters_a_stored_value():
    with pytest.raises(ValidationError):
        Step.model_validate(OLD)
    stored = {"steps": {"a": OLD, "b": None}}
    filed = Filed.model_validate(stored)
    assert filed.steps["a"].then[0].times == -1
    assert filed.model_dump(mode="json") == stored
    assert Filed(steps=filed.steps) == filed


@pytest.mark.parametrize("step", [{"name": 3}, {}, {"name": "a", "colour": "red"}, "a", {"name": "a", "then": [{}]}])
def test_a_wrong_type_and_a_missing_or_unknown_key_are_still_refused(step):
    with pytest.raises(ValidationError):
        Filed.model_validate({"steps": {"a": step}})


def test_a_plan_opens_though_its_task_and_settings_could_not_be_typed_today():
    task = Task(instruction="Count.", outcome=[{"file": "a.txt", "pattern": "x"}])
    planned = PlannedTask(id="a", kind="capability", content=TaskContent(task=task))
    plan = Plan(run="r", created=0, version="0", tasks=(planned,), agents=(PlannedAgent(name="a"),), cells=())
    stored = plan.model_dump(mode="json")
    assert Plan.model_validate(stored) == plan

    stored["settings"] |= {"trials": 0, "mask": ["("]}
    old_task = stored["tasks"][0]["content"]["task"]
    old_task["outcome"][0] |= {"file": "../a.txt", "tolerance": 2.0}
    old_task["environment"]["memory"] = {"request": "2", "limit": "1"}
    for model, typed in ((Settings, stored["settings"]), (Task, old_task)):
        with pytest.raises(ValidationError):
            model.model_validate(typed)
    assert Plan.model_validate(stored).model_dump(mode="json") == stored


class Shape(InputModel):
    kind: str

    @classmethod
    def stored_classes(cls, data):
        return stored_kinds(Shapes(), data["kind"], UnknownShape)


class UnknownShape(Opaque, Shape):
    pass


class Circle(Shape):
    kind: Literal["circle", "ring"]
    radius: float


class Shapes:
    """A registry in which `circle` is built in and `ring` is a plugin."""

    def built_in_names(self):
        return ["circle"]

    def get(self, name):
        if name not in ("circle", "ring"):
            raise InputError("unknown")
        return Circle


class Drawing(StoredModel):
    shape: Stored[SerializeAsAny[Shape] | None]


@pytest.mark.parametrize(
    ("shape", "model"),
    [
        ({"kind": "circle", "radius": 1.5}, Circle),
        ({"kind": "ring", "radius": 1.5}, Circle),
        ({"kind": "ring", "diameter": 3}, UnknownShape),
        ({"kind": "star", "points": [1, {"x": None}], "copy": "a"}, UnknownShape),
    ],
)
def test_a_kind_that_is_missing_or_has_changed_is_kept_as_it_was(shape, model):
    drawing = Drawing.model_validate({"shape": shape})
    assert type(drawing.shape) is model
    assert drawing.model_dump(mode="json") == {"shape": shape}


def test_a_built_in_kind_that_does_not_fit_is_refused():
    with pytest.raises(ValidationError):
        Drawing.model_validate({"shape": {"kind": "circle", "diameter": 3}})
