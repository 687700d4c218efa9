# Scripted, not a model: it replays a task's reference or, one time in five, one of its counter-examples.
name: careless-scripted
kind: scripted
slip: 0.2
facts:
  nature: scripted and seeded; its scores show the report, and say nothing of any model
