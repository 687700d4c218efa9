name: pydantic-ai
function: agent.py:solve
spans: true
options:
  base_url: http://127.0.0.1:8000/v1
  model: my-model
