"""Describes the public surface as JSON that no move or renaming of private code changes.

`PYTHONPATH=tests python -m pins.surface` rewrites `golden/`. Read the difference before you commit it.
"""

import inspect
import json
import re
from enum import EnumType
from pathlib import Path

import typer
from pins import internals
from pydantic import BaseModel

from trialyard import api

HERE = Path(__file__).parent
GOLDEN = HERE / "golden"
PODS = HERE / "suite/pods"


def public_names():
    """Each name of `trialyard.api`, with its parameters, or its fields and methods."""
    return {name: _describe(getattr(api, name)) for name in api.__all__}


def _describe(value):
    if not inspect.isclass(value):
        return _parameters(value)
    if issubclass(value, Exception):
        return {"is a": [base.__name__ for base in value.__mro__[1:-2]]}
    own = [base for base in reversed(value.__mro__) if base.__module__.startswith("trialyard")]
    members = {name: member for base in own for name, member in vars(base).items() if not name.startswith("_")}
    fields = value.model_fields if issubclass(value, BaseModel) else getattr(value, "__annotations__", {})
    return {
        "fields": sorted(name for name in fields if not name.startswith("_")),
        "properties": sorted(name for name, member in members.items() if isinstance(member, property)),
        "methods": {name: _parameters(member) for name, member in members.items() if inspect.isfunction(member)},
    }


def _parameters(function):
    """The signature without its annotations, which name private classes."""
    signature = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def commands():
    """All that `--help` says of each command, apart from the layout, which depends on the terminal."""
    return dict(_commands("trialyard", typer.main.get_command(internals.APP)))


def _commands(name, command):
    parameters = {" ".join(each.opts): _option(each) for each in command.params if not getattr(each, "hidden", False)}
    arguments = [each.name for each in command.params if each.param_type_name == "argument"]
    yield name, {"help": command.help, "arguments": arguments, "parameters": parameters}
    for word, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from _commands(f"{name} {word}", child)


def _option(parameter):
    kind = parameter.type_descriptor.annotation
    facts = {
        "type": [choice.value for choice in kind] if isinstance(kind, EnumType) else inspect.formatannotation(kind),
        "min": parameter.min,
        "metavar": parameter.metavar,
        "required": parameter.required,
        "repeatable": parameter.multiple or parameter.nargs == -1,
        "default": parameter.default,
        "help": parameter.help,
    }
    return "; ".join(f"{key}: {value}" for key, value in facts.items() if value is not None and value is not False)


def schemas():
    """The JSON Schema of each file that users type or Trialyard stores, and of what the public functions return."""
    models = internals.TYPED_FILES | internals.STORED_FILES
    models |= {"settings": api.Settings, "report": api.Report}
    pinned = {model.__name__: name for name, model in models.items()}
    return {name: _schema(model, pinned) for name, model in models.items()}


def _schema(model, pinned):
    """Classes may be renamed and their docstrings rewritten, so references are filled in and prose is left out."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def plain(node, parents, *, is_schema=True):
        if isinstance(node, list):
            return [plain(item, parents) for item in node]
        if not isinstance(node, dict):
            return node
        if not is_schema:
            return {key: plain(value, parents) for key, value in node.items()}
        described = {
            key: plain(value, parents, is_schema=key not in ("properties", "default"))
            for key, value in node.items()
            if key not in ("title", "description", "discriminator", "$ref")
        }
        if "$ref" not in node:
            return described
        target = node["$ref"].rpartition("/")[2]
        if target in parents:
            return {"$ref": "itself"} | described
        if target in pinned and parents != ():
            return {"$ref": pinned[target]} | described
        return plain(definitions[target], (*parents, target)) | described

    return plain(schema, () if "$ref" in schema else (model.__name__,))


def manifests():
    """The pod of a plain task, of one with a sidecar and every placement, and of a Harbor task."""
    placement = {
        "registry": "registry.internal:5000",
        "pull_secrets": ["pull"],
        "node_selector": {"pool": "evals"},
        "tolerations": [{"key": "evals", "operator": "Exists"}],
        "runtime_class": "gvisor",
        "priority_class": "low",
        "service_account": "trials",
        "labels": {"team": "a"},
        "annotations": {"note": "b"},
        "owner": {"kind": "ConfigMap", "name": "release", "uid": "1"},
    }
    placed = api.Settings(sandbox="kubernetes", pods=placement)
    away = {"avoid_nodes": ("node-1",), "avoid_zones": ("zone-1",), "spread": ("node-2",)}
    pods = {
        "plain": internals.pod_manifest(PODS / "plain", api.Settings(sandbox="kubernetes")),
        "sidecar": internals.pod_manifest(PODS / "sidecar", placed, **away),
        "harbor": internals.pod_manifest(PODS / "harbor", api.Settings(sandbox="kubernetes", allow_root=True)),
    }
    return {name: _without_programs(pod) for name, pod in pods.items()}


def _without_programs(pod):
    """The sandbox's first program is passed as text in the command, and is private."""
    for container in (*pod["spec"]["containers"], *pod["spec"]["initContainers"]):
        if container["command"]:
            container["command"] = ["PROGRAM" if "\n" in part else part for part in container["command"]]
    return pod


PINS = {"public-names": public_names, "commands": commands, "schemas": schemas, "manifests": manifests}


def as_text(value):
    """JSON with a line for each key, but with short objects and lists on one line."""
    text = json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)
    innermost = re.compile(r"[\[{]\n(?:[^\n]*[^\[{\]},\n],?\n)+ *[\]}]")

    def joined(match):
        line = re.sub(r"\n *", " ", match[0])
        return line if len(line) <= 100 else match[0]

    return innermost.sub(joined, text) + "\n"


if __name__ == "__main__":
    GOLDEN.mkdir(exist_ok=True)
    for pin, describe in PINS.items():
        (GOLDEN / f"{pin}.json").write_text(as_text(describe()))
