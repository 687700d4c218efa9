"""A change to an agent, tried before and after."""
