"""How well `answer: {number: N}` tells right from wrong in worked solutions that real models wrote.

Usage: stated_numbers.py example_model_solutions.jsonl

The file is in the repository of the GSM8K data set, openai/grade-school-math, with a label for each solution.
Each solution's last line, which gives the answer under a label, is cut off, so that only the working is read.
"""

import json
import re
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

from trialyard.core.checks.match import Match
from trialyard.graders.matching import misses
from trialyard.graders.numbers import numbers_in

MODELS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")


def main(path: Path) -> None:
    """Prints how many right and wrong solutions pass, beside those that mention the number anywhere."""
    total, mentioned, stated = Counter[bool](), Counter[bool](), Counter[bool]()
    for line in path.read_text("utf-8").splitlines():
        problem = json.loads(line)
        wanted = problem["ground_truth"].rpartition("A:")[2].strip().replace(",", "")
        for model in MODELS:
            is_right = problem[model]["is_correct"]
            working = re.sub("<<.*?>>", "", problem[model]["solution"]).rpartition("\nA:")[0]
            total[is_right] += 1
            mentioned[is_right] += Decimal(wanted) in numbers_in(working)
            stated[is_right] += not list(misses(Match(number=wanted), working, reading="answer"))
    for is_right, label in ((True, "right"), (False, "wrong")):
        print(f"{label}: {total[is_right]:,}, mention the number: {mentioned[is_right]:,}, pass: {stated[is_right]:,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
