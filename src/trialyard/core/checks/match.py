"""Old import path, until its last importers have moved."""

from trialyard.core.match import Expected as Expected
from trialyard.core.match import Match as Match
from trialyard.core.match import Row as Row
