from pydantic_ai import Agent, Tool
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from trialyard.api import InfrastructureError

Agent.instrument_all()


async def solve(instruction, tools, trial):
    model = OpenAIChatModel(trial.options["model"], provider=OpenAIProvider(base_url=trial.options["base_url"]))
    offered = [Tool.from_schema(tool.__call__, tool.name, tool.description, tool.parameters) for tool in tools.values()]
    try:
        result = await Agent(model, tools=offered).run(instruction)
    except ModelAPIError as error:
        if 400 <= getattr(error, "status_code", 0) < 429:
            raise
        raise InfrastructureError(error) from error  # the server's fault, so the trial is tried again
    trial.spend(input_tokens=result.usage.input_tokens, output_tokens=result.usage.output_tokens)
    return result.output
