"""Errors whose text is fit to show a user: what was wrong, where, and what to do next."""


class TrialyardError(Exception):
    """The base of every error that Trialyard raises on purpose."""


class InputError(TrialyardError):
    """A file, option or setting is wrong, or a fault would hit every trial. Nothing is retried."""


class StoreError(TrialyardError):
    """The store did not answer or would not take a write. Trying later may work."""


class InfrastructureError(TrialyardError):
    """Raised by a Python agent to say that something it depends on failed, so that the trial is tried again."""
