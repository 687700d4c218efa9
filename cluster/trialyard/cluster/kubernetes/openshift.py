"""OpenShift gives each namespace its own range of user ids, and refuses a pod that names another."""

from trialyard.core.errors import InputError
from trialyard.core.pods import DEFAULT_USER
from trialyard.core.settings import Settings


class UserRefusedError(InputError):
    """A security context constraint refused a pod for its user id."""


def refuses_user(message: str) -> bool:
    """Whether the API server's refusal of a pod is of that kind."""
    return "security context constraint" in message and "runAsUser" in message


def names_default_user(settings: Settings) -> bool:
    """Whether pods get a user id that nobody asked for, which may as well be the cluster's."""
    return settings.pods.user == DEFAULT_USER


def with_clusters_user(settings: Settings) -> Settings:
    """The same settings, with the user id left to the cluster."""
    return settings.model_copy(update={"pods": settings.pods.model_copy(update={"user": None})})
