"""The starter suites."""
