# First: pip install --target harness mini-swe-agent
name: mini-swe-agent
kind: command
files: harness
command: >-
  PYTHONPATH=$HARNESS python3 -m minisweagent.run.mini
  --yolo --exit-immediately --model "openai/$MODEL" --task "$INSTRUCTION"
env:
  MSWEA_CONFIGURED: "true"
  MSWEA_COST_TRACKING: ignore_errors
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
tool_names: {bash: shell}
endpoint:
  base_url: http://127.0.0.1:8000/v1
  model: my-model
