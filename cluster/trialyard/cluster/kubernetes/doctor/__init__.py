"""Tries what a run in pods needs of its cluster."""
