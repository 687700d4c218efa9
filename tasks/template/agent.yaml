name: my-model
kind: openai                        # any OpenAI-compatible chat completions server
base_url: http://localhost:8000/v1
model: qwen3-32b
# api_key_env: LLM_KEY              # the variable that holds the key, if the server wants one
system: You are a careful assistant. Use the tools to do what is asked.
