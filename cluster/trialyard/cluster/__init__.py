"""Many trials: Ray actors, pods and metrics."""
