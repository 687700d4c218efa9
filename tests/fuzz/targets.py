"""What each reader must do with any bytes: read them, or refuse them with an InputError that names the file."""

import json
import shutil
from typing import get_args

from trialyard.audit.models import Rules
from trialyard.audit.pipeline import run_audit
from trialyard.core.errors import InputError
from trialyard.core.match import Match
from trialyard.graders.matching import Reading, misses
from trialyard.graders.numbers import numbers_in
from trialyard.loaders.task_folder import read_task_folder
from trialyard.loaders.yaml import Document
from trialyard.store.blobs import open_blobs

_TASK_WITH_CASES = """
instruction: "{{a}}"
outcome: [{file: r.json, json: {b: "{{b}}"}}, {command: "echo {{a}}"}, {answer: {number: "{{b}}"}}]
"""
_NUMBER_MATCHES = [Match(number=42), Match(number=42, tolerance=0.5, field="RESULT"), Match(min=0, max=50)]


def _written(folder, name, data):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def _read_task(path):
    try:
        for files in read_task_folder(path):
            files.task.model_dump_json()
    except InputError as error:
        assert str(error).startswith("/"), "the message begins with a file's path"


def yaml(data, folder):
    path = _written(folder, "task/task.yaml", data)
    try:
        document = Document.read(path)
    except InputError as error:
        assert str(path) in str(error)
        return
    json.dumps(document.data, ensure_ascii=False, allow_nan=False).encode()
    _read_task(path)


def cases(data, folder):
    name = "cases.jsonl" if data.startswith(b"{") else "cases.csv"
    _written(folder, f"table/{name}", data)
    _read_task(_written(folder, "table/task.yaml", f"cases: {name}{_TASK_WITH_CASES}".encode()))


def numbers(data, folder):
    text = data.decode(errors="ignore")
    assert all(number.is_finite() for number in numbers_in(text))
    for match in _NUMBER_MATCHES:
        for reading in get_args(Reading):
            list(misses(match, text, reading=reading))


def traces(data, folder):
    shutil.rmtree(folder / "store", ignore_errors=True)
    path, blobs = _written(folder, "traces/a.json", data), open_blobs(folder / "store")
    stored = run_audit([path], Rules(), blobs, analyst=None, budget=0, everything=True)
    for row in stored.conversations():
        stored.kept(row)


TARGETS = {"yaml": yaml, "cases": cases, "numbers": numbers, "traces": traces}
