"""Reads the files that users type into the core's models."""
