"""One use case a file. The commands and `trialyard.api` both call these."""
