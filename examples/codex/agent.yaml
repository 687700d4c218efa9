# First, on Linux: npm install --prefix harness @openai/codex
# The command runs Codex's own binary, so the sandbox needs no Node.js. Trialyard's sandbox stands in for Codex's.
name: codex
kind: command
files: harness
command: |
  mkdir -p "$HOME/.codex"
  cat > "$HOME/.codex/config.toml" <<END
  model = "$MODEL"
  model_provider = "trialyard"
  approval_policy = "never"
  sandbox_mode = "danger-full-access"
  web_search = "disabled"
  check_for_update_on_startup = false
  analytics.enabled = false
  feedback.enabled = false
  features.apps = false
  features.plugins = false

  [model_providers.trialyard]
  name = "Trialyard"
  base_url = "$OPENAI_BASE_URL"

  [mcp_servers.task]
  url = "$MCP_URL"
  required = true
  END
  if [ "$TURN" -gt 1 ]; then set -- resume --last; fi
  printf %s "$INSTRUCTION" |
    "$HARNESS"/node_modules/@openai/codex-linux-*/vendor/*/bin/codex exec --skip-git-repo-check "$@" -
tool_names: {exec_command: shell, exec: shell}   # OpenAI's newer models run their commands from scripts, with `exec`
endpoint:
  kind: openai-responses
  base_url: http://127.0.0.1:8000/v1
  model: my-model
