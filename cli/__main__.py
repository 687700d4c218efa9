"""`python -m trialyard.cli`."""

from .main import main

main()
