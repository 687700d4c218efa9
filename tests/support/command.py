"""The real command line, in the test's own folder and store."""

import json
import os
import subprocess

from support.drills import TRIALYARD


class Command:
    def __init__(self, folder, **env):
        self.folder, self.env = folder, os.environ | env

    def __call__(self, *arguments, status=0, text=None):
        """Standard output. The errors are kept as `errors`."""
        command = [*TRIALYARD, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, env=self.env, input=text, capture_output=True, text=True)
        self.errors = done.stderr
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))
