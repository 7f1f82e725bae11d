"""Content hashes, and the seeds derived from them."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """A short hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derive_seed(*parts: object) -> int:
    """An independent seed for each distinct list of values."""
    return int(digest(*parts)[:15], 16)
