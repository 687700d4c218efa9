"""Which attempt comes next, and where."""
