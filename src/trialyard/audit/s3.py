"""A bucket that holds someone's traces."""

from collections.abc import Iterator

from trialyard.store.s3 import Bucket


class TraceBucket(Bucket):
    """Lists at any depth, which a store never has to."""

    def stamps(self, prefix: str) -> Iterator[tuple[str, str]]:
        """Each key that starts with `prefix`, and its ETag."""
        with self._errors(prefix):
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix):
                yield from ((item.get("Key", ""), item.get("ETag", "")) for item in page.get("Contents", []))
