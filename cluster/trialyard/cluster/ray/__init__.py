"""The actors of a run, and the only code that imports Ray."""
