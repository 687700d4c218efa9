"""One module for each family of commands. Each registers itself on `app` and imports heavy code late."""
