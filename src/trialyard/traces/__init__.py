"""Readers of other tools' traces and logs. Each gives a `Conversation`, whose evidence our checks can grade."""
