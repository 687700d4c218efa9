"""Results in a CSV file."""
