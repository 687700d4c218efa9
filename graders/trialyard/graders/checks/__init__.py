"""The built-in kinds of check. Each is one class, which `pyproject.toml` registers under `trialyard.checks`.

Reading a stored plan imports these modules, so none of them imports the grader or a model client.
"""
