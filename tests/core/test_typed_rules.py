"""What a task and a run's settings may hold as they are typed."""

import pytest
from pydantic import ValidationError
from support.grading import task_of

from trialyard.core.environment import DEFAULT_IMAGE, Resource
from trialyard.core.pods import PodSettings
from trialyard.core.settings import Settings, at_pace

CHECKED = "outcome: [{answer: a}]\n"


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ("tags: []", "needs at least one check"),
        ("outcome: [{judge: It is kind., optional: true}]", "not `optional`"),
        ("outcome: [{name: a, answer: a}, {name: a, answer: b}]", "two checks are named 'a'"),
        ("outcome: [{answer: a, never: b}]", "are two checks"),
        ("outcome: [{anser: a}]", "did you mean 'answer'"),
        ("outcome: [answer]", "a check is a mapping"),
        ("outcome: [{never: []}]", "needs a value"),
        ("outcome: [{answer: {}}]", "give a value"),
        ("outcome: [{answer: {contains: null}}]", "`contains` needs a value"),
        ("outcome: [{answer: {pattern: (}}]", "not a regular expression"),
        ("outcome: [{answer: {number: 5 kg}}]", "is not a number"),
        ("outcome: [{answer: {number: .inf}}]", "not a finite number"),
        ("outcome: [{answer: {word: a, tolerance: 1}}]", "`tolerance` goes with `number`"),
        ("outcome: [{answer: {word: a, currency: usd}}]", "`currency` goes with `number`"),
        ("outcome: [{answer: {line: {}}}]", "`line` needs a condition"),
        (CHECKED + "protected: ../a", "stays inside its folder"),
        (CHECKED + "setup: [{sqlite: a.db}]", "a setup step is either"),
        (CHECKED + "environment: {memory: 1GB}", "not a quantity"),
        (CHECKED + "environment: {memory: 512}", "under 1Mi"),
        (CHECKED + "environment: {cpu: 0}", "more than 0"),
        (CHECKED + "environment: {cpu: {request: 900m, limit: 100m}}", "above the limit"),
        (CHECKED + "environment: {services: {name: db, command: serve}}", "a `port` or a `ready` command"),
        (CHECKED + "environment: {mcp: {name: a, command: b, url: 'http://c'}}", "has either `command`"),
        (CHECKED + "environment: {mcp: {name: a, url: 'ftp://c'}}", "is not an address"),
        (CHECKED + "environment: {mcp: {name: a, url: 'http://kim:FAKE@c'}}", "put the key in a variable"),
        (CHECKED + "environment: {faults: {tool: a}}", "a fault needs"),
    ],
)
def test_a_task_that_could_not_work_is_refused_with_the_reason(typed, says):
    with pytest.raises(ValidationError, match=says):
        task_of(typed)


@pytest.mark.parametrize("typed", [2, "2", {"limit": "2"}, {"request": "2"}])
def test_one_quantity_is_both_the_request_and_the_limit(typed):
    assert Resource.model_validate(typed) == Resource(request="2", limit="2")


def test_a_driver_changes_a_runs_pace_and_none_of_its_conditions():
    stored = Settings(trials=7, seed=1, concurrency=2, keep="masked")
    pace = Settings(trials=1, seed=2, concurrency=9, max_cost=5, allow_host_shell=True)
    assert at_pace(stored, pace) == Settings(trials=7, seed=1, concurrency=9, max_cost=5, keep="masked")


def test_an_image_has_its_stand_in_by_its_full_name_and_else_by_its_name_without_a_tag():
    settings = Settings(image="ours", images={"postgres": "any", "postgres:16": "exact"})
    named = (DEFAULT_IMAGE, "postgres:16", "postgres:15", "redis:7")
    assert [settings.image_for(image) for image in named] == ["ours", "exact", "any", "redis:7"]


@pytest.mark.parametrize("image", ["team/a:1", "other.internal/team/a:1", "localhost/team/a:1", "ours:5000/team/a:1"])
def test_the_clusters_registry_takes_the_place_of_an_images_own(image):
    assert PodSettings(registry="ours:5000/").pull_name(image) == "ours:5000/team/a:1"
    assert PodSettings().pull_name(image) == image
