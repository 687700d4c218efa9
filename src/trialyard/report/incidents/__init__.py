"""Failures that share a cause outside the agent."""
