"""Tries each part that a run needs, and says how to fix what fails."""
