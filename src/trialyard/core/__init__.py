"""The product's words as frozen data: tasks, plans, evidence, records. It does no I/O."""
