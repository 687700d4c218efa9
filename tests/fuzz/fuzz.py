"""Fuzzes a reader with atheris: `python tests/fuzz/fuzz.py READER [CORPUS_FOLDER] [libFuzzer's options]`.

An input that it finds goes into `inputs/READER/`, which `test_inputs.py` replays.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["trialyard", "yaml"]):
    from targets import TARGETS

AWKWARD = [None, True, 0, -1, 1e308, 10**30, float("nan"), "", "x", "\ud83d", "\0", "9" * 30, "{}", "[1]", [], {}, [[]]]


def slots(value):
    """Each place in a JSON value, as its holder and its key."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutate_json(data, max_size, seed):
    """Changes a few values of JSON lines. Changed bytes would seldom get past the parser."""
    draw = random.Random(seed)
    try:
        lines = [json.loads(line) for line in data.splitlines()]
    except (ValueError, RecursionError):
        lines = []
    if not lines or draw.random() < 0.1:
        return atheris.Mutate(data, max_size)
    places = list(slots(lines))
    for holder, key in draw.choices(places, k=draw.randint(1, 3)):
        other, other_key = draw.choice(places)
        choices = [draw.choice(AWKWARD), draw.choice(AWKWARD), other[other_key], json.dumps(holder[key]), [holder[key]]]
        holder[key] = json.loads(json.dumps(draw.choice(choices)))
    return "\n".join(map(json.dumps, lines)).encode()[:max_size]


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"name a reader: {', '.join(TARGETS)}")
    name, options = sys.argv[1], sys.argv[2:]
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        # libFuzzer writes to the first folder that it is given, which must not be the kept inputs.
        folders = [*options, str(corpus), str(Path(__file__).with_name("inputs") / name)]
        atheris.Setup(
            [sys.argv[0], "-max_total_time=60", "-timeout=10", *folders],
            lambda data: TARGETS[name](data, Path(scratch)),
            **({"custom_mutator": mutate_json} if name == "traces" else {}),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
