"""All that knows another tool's tasks or results."""
