"""Verifications and rulings in the store. Both are only ever added."""

import secrets
from typing import TypeVar

from trialyard.audit.verify.models import ChangeDecision, Verification
from trialyard.core.base import StoredModel, nearest
from trialyard.core.errors import InputError
from trialyard.store.blobs import Blobs
from trialyard.store.migrations import parse_file

M = TypeVar("M", bound=StoredModel)


class Verifications:
    """The verifications in a store, and the decisions on them: `verifications/` and `rulings/`."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs

    def add(self, verification: Verification) -> None:
        """Stores a verification."""
        self.blobs.put(f"verifications/{verification.verification}.json", verification.model_dump_json().encode())

    def get(self, name: str) -> Verification:
        """One verification, as it was stored."""
        known = [file.removesuffix(".json") for file in self.blobs.names("verifications")]
        if name not in known:
            raise InputError(f"there is no verification '{name}' in {self.blobs.url}; {nearest(name, known)}")
        return self._read(f"verifications/{name}.json", Verification)

    def all(self) -> list[Verification]:
        """Every verification, oldest first."""
        found = (self._read(f"verifications/{file}", Verification) for file in self.blobs.names("verifications"))
        return sorted(found, key=lambda verification: verification.created)

    def add_ruling(self, ruling: ChangeDecision) -> None:
        """Stores a decision, numbered after the change's others, so that their order depends on no one's clock."""
        number = sum(1 for _ in self.blobs.names(f"rulings/{ruling.change}"))
        key = f"rulings/{ruling.change}/{number:06}-{ruling.choice}-{secrets.token_hex(4)}.json"
        self.blobs.put(key, ruling.model_dump_json().encode())

    def rulings(self, verification: Verification) -> list[ChangeDecision]:
        """The decisions on one verification, oldest first. Of two at the same moment, an approval is the older."""
        folder = f"rulings/{verification.change.identity}"
        on_change = (self._read(f"{folder}/{file}", ChangeDecision) for file in sorted(self.blobs.names(folder)))
        return [ruling for ruling in on_change if ruling.verification == verification.verification]

    def _read(self, key: str, model: type[M]) -> M:
        return parse_file(self.blobs.get(key), model, f"{self.blobs.url}/{key}")
