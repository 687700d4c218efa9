"""A harness for the relay's tests: a tool loop on the makers' own clients, which streams. Its argument is the protocol.

It creates the file named by `$HEARD`, if any, at the first words of a reply.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


def hear(stream, text_event):
    for event in stream:
        if event.type == text_event and "HEARD" in os.environ:
            Path(os.environ["HEARD"]).touch()


def run(arguments):
    return subprocess.getoutput(arguments["command"])


def chat(history):
    import openai

    tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
    with openai.OpenAI().chat.completions.stream(model="its-own", messages=history, tools=tools) as stream:
        hear(stream, "content.delta")
        message = stream.current_completion_snapshot.choices[0].message
    history.append(message.to_dict(exclude_none=True))
    for call in message.tool_calls or ():
        history.append({"role": "tool", "tool_call_id": call.id, "content": run(json.loads(call.function.arguments))})
    return message.tool_calls


def responses(history):
    import openai

    tools = [{"type": "function", "name": "bash", "parameters": SCHEMA}]
    with openai.OpenAI().responses.stream(model="its-own", input=history, tools=tools, store=False) as stream:
        hear(stream, "response.output_text.delta")
        output = stream.get_final_response().output
    history += [item.model_dump(exclude_none=True, exclude={"parsed_arguments"}, warnings=False) for item in output]
    calls = [item for item in output if item.type == "function_call"]
    for call in calls:
        result = run(json.loads(call.arguments))
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    return calls


def messages(history):
    import anthropic

    tools = [{"name": "bash", "input_schema": SCHEMA}]
    with anthropic.Anthropic().messages.stream(model="its-own", max_tokens=99, messages=history, tools=tools) as stream:
        hear(stream, "text")
        content = stream.get_final_message().content
    history.append({"role": "assistant", "content": content})
    calls = [block for block in content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": run(call.input)} for call in calls]
    history.append({"role": "user", "content": results})
    return calls


if __name__ == "__main__":
    step = {"openai": chat, "openai-responses": responses, "anthropic": messages}[sys.argv[1]]
    conversation = [{"role": "user", "content": os.environ["INSTRUCTION"]}]
    while step(conversation):
        pass
