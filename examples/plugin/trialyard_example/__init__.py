"""An example of a Trialyard plugin. Each module is one kind."""
