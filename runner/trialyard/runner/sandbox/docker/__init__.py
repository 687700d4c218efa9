"""Sandboxes as containers of Docker Engine, Docker Desktop or Podman."""
