"""Registers Harbor's task folders as a task source."""

from pathlib import Path

from trialyard.adapters.harbor.spec import HarborSpec
from trialyard.loaders.task_source import TaskFiles, TaskSource


class HarborSource(TaskSource):
    """Folders with a task.toml, as Harbor and Terminal-Bench have them."""

    markers = ("task.toml",)
    spec = HarborSpec
    protocol = "trialyard.adapters.harbor.protocol:HarborProtocol"

    def read(self, marker: Path) -> list[TaskFiles]:
        """The folder's one task."""
        from trialyard.adapters.harbor.tasks import read_harbor_folder  # most suites have no such folder

        return [read_harbor_folder(marker)]
