"""Harbor's task folders and job results."""
