"""Proves a suite's checks on its own solutions."""
