"""Names the format of another program's JSON file by its shape, including formats that Trialyard does not read."""

from typing import Literal, NamedTuple

from pydantic import JsonValue

Harness = Literal["harbor", "inspect", "atif", "terminal-bench", "tau-bench", "tau2", "promptfoo"]
"""The formats of results that can be imported, as `trialyard import` names them."""


class Format(NamedTuple):
    """A file format, and one shape that it has."""

    name: str
    """As it follows "this is"."""
    keys: str
    """The keys that it always has, apart by spaces. A dot leads into an object, or into a list's first item."""
    harness: Harness | None = None

    @property
    def command(self) -> str | None:
        """The command that imports it, if any does."""
        return f"trialyard import {self.harness}" if self.harness else None


_FORMATS = (
    Format("a Harbor trial", "task_name agent_info", "harbor"),
    Format("a Harbor trial", "task_name verifier_result", "harbor"),
    Format("a Harbor job", "n_total_trials", "harbor"),
    Format("a Harbor job", "n_concurrent_trials trials.task", "harbor"),
    Format("an Inspect log", "eval.task eval.model", "inspect"),
    Format("an ATIF trajectory", "steps.step_id steps.source", "atif"),
    Format("a Terminal-Bench 1 run", "results.task_id results.is_resolved", "terminal-bench"),
    Format("a Terminal-Bench 1 run", "results n_resolved accuracy", "terminal-bench"),
    Format("a Terminal-Bench 1 run", "run_id agent_name n_attempts", "terminal-bench"),
    Format("a Terminal-Bench 1 trial", "task_id is_resolved", "terminal-bench"),
    Format("a tau-bench result file", "task_id reward traj", "tau-bench"),
    Format("a tau2 result file", "info simulations", "tau2"),
    Format("a tau2 result file", "info.agent_info tasks", "tau2"),
    Format("promptfoo output", "results.results results.stats", "promptfoo"),
    Format("promptfoo output", "results.results.provider results.results.success", "promptfoo"),
    Format("promptfoo output", "results.provider results.success", "promptfoo"),
    Format("promptfoo output", "provider prompt success", "promptfoo"),
    Format("one tau2 simulation, without its results.json", "task_id termination_reason reward_info"),
    Format("a tau2 leaderboard submission", "model_name submitting_organization results"),
    Format("an lm-evaluation-harness result file", "results configs"),
    Format("an lm-evaluation-harness result file", "results versions config"),
    Format("an lm-evaluation-harness sample log", "doc_id doc resps"),
    Format("a LightEval result file", "config_general results"),
    Format("an OpenAI Evals log", "spec.eval_name"),
    Format("an OpenAI Evals log", "run_id event_id sample_id type"),
    Format("a HELM scenario state", "adapter_spec request_states"),
    Format("a HELM statistics file", "instance_id train_trial_index stats"),
    Format("a HELM statistics file", "name.name count sum mean"),
    Format("a SWE-bench report", "resolved_ids total_instances"),
    Format("a SWE-bench report", "resolved no_generation"),
    Format("a SWE-bench prediction file", "instance_id model_patch"),
    Format("OpenHands evaluation output", "instance_id test_result"),
    Format("a DeepEval test run", "testCases"),
    Format("a BFCL score file", "accuracy correct_count total_count"),
    Format("a HAL result file", "config results raw_eval_results"),
    Format("a Braintrust experiment export", "experiment_id scores span_id"),
    Format("a Braintrust log export", "span_id root_span_id"),
    Format("a Zipkin export", "traceId id localEndpoint"),
    Format("an MLflow trace", "info.trace_id data"),
    Format("an MLflow trace", "info.request_id data"),
    Format("a Weave call export", "op_name trace_id"),
    Format("an Opik export", "project_id start_time last_updated_at"),
    Format("a Datadog LLM Observability export", "ml_app"),
    Format("a Datadog LLM Observability export", "attributes.ml_app"),
    Format("an OpenAI Agents SDK trace", "object span_data"),
    Format("an OpenAI Agents SDK trace", "object workflow_name"),
    Format("an export of Langfuse scores", "trace_id source data_type"),
    Format("an export of Langfuse scores", "traceId source dataType"),
    Format("an OTLP metrics export", "resourceMetrics"),
    Format("a Codex session file", "timestamp type payload"),
    Format("a Gemini CLI session file", "sessionId projectHash"),
    Format("an OpenHands event log", "id source action args"),
    Format("a ChatGPT data export", "mapping current_node"),
    Format("a Claude.ai data export", "uuid chat_messages"),
    Format("a ShareGPT data set", "conversations.from conversations.value"),
    Format("a ShareGPT data set", "from value"),
)

_SIGNATURES = {b"PAR1": "a Parquet file", b"SQLite format 3": "a SQLite database", b"\x1f\x8b": "a gzip archive"}


def name_format(document: JsonValue) -> Format | None:
    """The format of a document, or of a list of rows, where its shape is a known one."""
    for known in _FORMATS:
        if all(_has(document, path) for path in known.keys.split()):
            return known
    return None


def name_binary(head: bytes) -> str | None:
    """The format of a file that is not text, by its first bytes."""
    return next((name for signature, name in _SIGNATURES.items() if head.startswith(signature)), None)


def _has(value: JsonValue, path: str) -> bool:
    for key in path.split("."):
        if isinstance(value, list) and value:
            value = value[0]
        if not isinstance(value, dict) or key not in value:
            return False
        value = value[key]
    return True
