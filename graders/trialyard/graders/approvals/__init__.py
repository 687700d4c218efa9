"""Decides whether the user's approvals cover a call: what the user was shown against what was then done."""
