"""The web viewer, and the one-file report that shares its pages."""
