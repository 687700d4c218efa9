"""Records to answers: statistics, incidents, comparison and the gate."""
