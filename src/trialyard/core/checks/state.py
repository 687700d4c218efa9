"""Old import path, until its last importers have moved."""

from trialyard.adapters.harbor.reward import RewardCheck as RewardCheck
