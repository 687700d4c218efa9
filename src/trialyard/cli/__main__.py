"""`python -m trialyard.cli`."""

from trialyard.cli.main import main

main()
