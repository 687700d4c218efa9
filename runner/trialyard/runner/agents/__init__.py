"""The kinds of agent. Each is one function from an episode to its end, registered in `kinds`."""
