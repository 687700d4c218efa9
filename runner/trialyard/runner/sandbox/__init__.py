"""Where an attempt happens, as the worker uses it."""
