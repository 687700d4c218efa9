"""What a check is asked, and what it answers."""

from trialyard.cluster.doctor.needs import Needs
from trialyard.core.doctor import DoctorResult

__all__ = ["DoctorResult", "Needs"]
