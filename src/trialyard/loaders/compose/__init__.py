"""Reads a Compose file as the containers beside a task's sandbox."""
