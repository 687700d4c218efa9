"""Old import path, until its last importers have moved."""

from trialyard.core.excerpts import excerpt as excerpt
from trialyard.core.excerpts import join_findings

some = join_findings
