"""The Python face of Trialyard."""
