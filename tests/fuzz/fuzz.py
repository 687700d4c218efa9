"""Fuzzes a reader with atheris: `python tests/fuzz/fuzz.py READER [CORPUS_FOLDER] [libFuzzer's options]`.

An input that it finds goes into `inputs/READER/`, which `test_inputs.py` replays.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["trialyard", "yaml"]):
    from targets import TARGETS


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
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
