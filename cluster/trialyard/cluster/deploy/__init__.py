"""An installation of the Helm chart: submitting runs to it, and what runs in its pods."""
