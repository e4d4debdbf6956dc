"""Fetching an archive once, however many ranks ask for it."""

import hashlib
import logging
import os
from contextlib import suppress
from http.client import HTTPException
from urllib.request import urlopen

from filelock import FileLock

from ppdata.errors import DataError

MAX_DOWNLOAD_BYTES = 4 << 30
_TIMEOUT_SECONDS = 20

logger = logging.getLogger("ppdata")


def download(url: str, md5: str, path: str) -> None:
    """Unless `path` exists, fetch it. It appears only once it is whole and has the checksum."""
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not os.path.exists(path):
                _fetch(url, md5, path)
    except (OSError, HTTPException, DataError) as error:
        raise DataError(f"cannot download {url}: {error}. Put the archive at {path}") from None


def _fetch(url: str, md5: str, path: str) -> None:
    logger.warning("downloading %s to %s", url, path)
    partial, digest = f"{path}.part", hashlib.md5(usedforsecurity=False)
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, open(partial, "wb") as file:
            while block := response.read(1 << 20):
                digest.update(block)
                file.write(block)
                if file.tell() > MAX_DOWNLOAD_BYTES:
                    raise DataError(f"it is larger than the limit of {MAX_DOWNLOAD_BYTES:,} bytes")
        if digest.hexdigest() != md5:
            raise DataError(f"its MD5 checksum is {digest.hexdigest()}, not {md5}")
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(partial)
