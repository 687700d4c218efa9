"""Tries a real model as the judge of a few labelled transcripts. See docs/judging.md."""

import asyncio
from collections import Counter
from pathlib import Path

import yaml

from trialyard.core.agent import Endpoint
from trialyard.core.check import BUILT_IN_CRITERIA
from trialyard.core.evidence import Evidence, Message, ToolCall
from trialyard.graders.judge import rule_on
from trialyard.llm.client import ModelClient
from trialyard.report.calibration import kappa


def try_judge(url: str, model: str) -> None:
    """Prints each verdict beside its label, and how well the two agree."""
    endpoint = Endpoint(name="smollm2", base_url=url, model=model, sampling={"max_tokens": 200}, timeout_seconds=900)
    asyncio.run(_judge_all(ModelClient(endpoint)))


async def _judge_all(client: ModelClient) -> None:
    pairs = Counter()
    cases = yaml.safe_load(Path(__file__).with_name("transcripts.yaml").read_text())
    for case in cases:
        transcript = (Message(role="user", text=case["user"]), ToolCall(tool=case["tool"], result=case["result"]))
        evidence = Evidence(transcript=transcript, answer=case["answer"])
        criterion = BUILT_IN_CRITERIA.get(case["criterion"], case["criterion"])
        finding = await rule_on(client, criterion, evidence, {})
        print(f"{case['name']:32} label {case['label']}  judge {finding.verdict:12} {finding.found}", flush=True)
        if finding.verdict in ("pass", "fail"):
            pairs[finding.verdict.value, case["label"]] += 1
    await client.close()
    print(
        f"decided {pairs.total()} of {len(cases)}; false passes {pairs['pass', 'fail']}, "
        f"false fails {pairs['fail', 'pass']}, kappa {kappa(pairs)}"
    )
