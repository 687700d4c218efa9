"""tau-bench and tau2."""
