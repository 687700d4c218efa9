"""What `doctor` is asked to try."""

from trialyard.core.agent import Endpoint
from trialyard.core.base import StoredModel
from trialyard.core.environment import DEFAULT_IMAGE
from trialyard.core.settings import Settings
from trialyard.core.stored import Stored


class Needs(StoredModel):
    """What a run would use."""

    store: str | None = None
    settings: Stored[Settings] = Settings()
    images: tuple[str, ...] = (DEFAULT_IMAGE,)
    """As tasks name them."""
    agents: Stored[tuple[Endpoint, ...]] = ()
    spans_addresses: tuple[str, ...] = ()
    """Where the run would listen for its agents' spans."""
