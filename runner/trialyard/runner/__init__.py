"""One attempt: sandboxes, tools, agents and spans."""
