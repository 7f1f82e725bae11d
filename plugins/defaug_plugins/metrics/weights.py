"""Fetch the standard Inception weights, and check their hash."""

import hashlib
import math
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import torch
from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3

from defaug import Context, InputError

INCEPTION_SHA256 = "6726825d"  # the prefix that its publisher puts in the file's name
TIMEOUT_SECONDS = 15
CHUNK = 1 << 20
NO_DOWNLOAD = (
    "Name a local copy in `weights`, or set `features` to 'judge' or 'classifier', which need no "
    "download."
)


def inception_file() -> Path:
    """The standard weights, kept where torch-fidelity keeps them, so that one copy serves both."""
    path = Path(torch.hub.get_dir(), "checkpoints", URL_INCEPTION_V3.rpartition("/")[2])
    if path.exists():
        if not _is_standard(path):
            raise InputError(
                f"features: {path} fails its hash check, so it is damaged or half-copied. "
                "Delete it, and it will be downloaded again."
            )
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            arrival = Path(folder, path.name)
            download(URL_INCEPTION_V3, arrival)
            if not _is_standard(arrival):
                raise InputError(
                    f"features: the download of {URL_INCEPTION_V3} failed its hash check. "
                    + NO_DOWNLOAD
                )
            arrival.replace(path)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"features: could not download {URL_INCEPTION_V3} ({error}). {NO_DOWNLOAD}"
        ) from error
    return path


def download(url: str, target: Path) -> None:
    # torch.hub's downloader has no timeout, so it hangs behind a firewall that drops packets.
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response, target.open("wb") as file:
        chunks = iter(lambda: response.read(CHUNK), b"")
        total = math.ceil(int(response.headers.get("Content-Length", 0)) / CHUNK)
        file.writelines(Context().track(chunks, "Inception weights (MB)", total))


def _is_standard(path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().startswith(INCEPTION_SHA256)
