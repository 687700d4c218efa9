"""The models of all that is stored, and the readers of task, agent and outside formats."""
