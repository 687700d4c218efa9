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

from trialyard.core.match import Match
from trialyard.graders.matching import doubt, misses
from trialyard.graders.numbers import numbers_in

MODELS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")


def verdict(match: Match, answer: str) -> str:
    """What an `answer` check makes of the text."""
    if list(misses(match, answer, reading="answer")):
        return "fail"
    return "review" if doubt(match, answer, reading="answer") else "pass"


def main(path: Path) -> None:
    """Prints how many right and wrong solutions pass, beside those that mention the number anywhere."""
    counts = {True: Counter[str](), False: Counter[str]()}
    for line in path.read_text("utf-8").splitlines():
        problem = json.loads(line)
        wanted = problem["ground_truth"].rpartition("A:")[2].strip().replace(",", "")
        for model in MODELS:
            is_right = problem[model]["is_correct"]
            working = re.sub("<<.*?>>", "", problem[model]["solution"]).rpartition("\nA:")[0]
            counts[is_right]["all"] += 1
            counts[is_right]["mention"] += Decimal(wanted) in numbers_in(working)
            counts[is_right][verdict(Match(number=wanted), working)] += 1
    for is_right, label in ((True, "right"), (False, "wrong")):
        count = counts[is_right]
        print(
            f"{label}: {count['all']:,}, mention the number: {count['mention']:,}, "
            f"pass: {count['pass']:,}, review: {count['review']:,}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
