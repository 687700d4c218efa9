"""The server inside every sandbox. It runs on the image's own Python, 3.8 or later, with the standard library alone."""
