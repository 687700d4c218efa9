"""Picks the kind of sandbox that a plan asks for."""

from trialyard.runner.sandbox.registry import open_backend

__all__ = ["open_backend"]
