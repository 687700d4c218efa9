name: harness
command: python3 $HARNESS/harness.py
files: harness
env: {QUIET: "1"}
endpoint: {base_url: "http://127.0.0.1:1/v1", model: polite, retries: 0}
