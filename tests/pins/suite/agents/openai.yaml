name: chat
base_url: http://127.0.0.1:1/v1
api_key_env: PINS_KEY
system: Be brief.
skills: [manners.md]
sampling: {temperature: 0.7, max_tokens: 200, seed: 1}
extra_body: {top_k: 5}
prices: {input: 0.2, output: 0.6}
retries: 0
facts: {nature: scripted}
matrix:
  model: [polite, rude]
