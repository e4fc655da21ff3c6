"""Gets a recipe's original files, from their authors or a local copy, and refuses any that differs by a byte."""

import hashlib
import os
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

from recipes.description import Original
from workbench.errors import InputError, WorkbenchError
from workbench.recipes.progress import Progress

MIRROR = "LWB_RECIPE_MIRROR"
_TIMEOUT = 30


def _difference(content: bytes, original: Original) -> str | None:
    if (digest := hashlib.sha256(content).hexdigest()) == original.sha256:
        return None
    return f"not the original file: its SHA-256 checksum starts {digest[:12]}, not {original.sha256[:12]}"


def download(recipe: str, original: Original, progress: Progress) -> bytes:
    mirror = os.environ.get(MIRROR)
    url = f"{mirror.rstrip('/')}/{recipe}/{original.name}" if mirror else original.url
    fix = "Try again, or fetch the file some other way and give its folder as --source."
    content = bytearray()
    progress(f"Downloading {original.name}", 0, original.size)
    try:
        with urlopen(url, timeout=_TIMEOUT) as response:
            while len(content) <= original.size and (piece := response.read1(1 << 16)):
                content += piece
                progress(f"Downloading {original.name}", min(len(content), original.size), original.size)
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        raise WorkbenchError(f"{url}: the download failed: {cause}. {fix}") from None
    if len(content) < original.size:
        raise WorkbenchError(f"{url}: the download ended after {len(content):,} of {original.size:,} bytes. {fix}")
    if difference := _difference(bytes(content), original):
        raise WorkbenchError(f"{url}: {difference}. {fix}")
    return bytes(content)


def local_copy(source: Path, recipe: str, original: Original) -> bytes | None:
    """From the file's folder, a checkout of its repository or a mirror. None if it is absent and can be spared."""
    if not source.is_dir():
        raise InputError(f"--source {source}: not a folder. Give the folder that holds {original.name}.")
    parts = original.url.split("/")
    places = [*(source.joinpath(*parts[-n:]) for n in (1, 2, 3)), source / recipe / original.name]
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        if original.without:
            return None
        raise InputError(f"--source {source}: has no {original.name}. Get it from {original.url}")
    try:
        with path.open("rb") as file:
            content = file.read(original.size + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Make it readable.") from None
    if difference := _difference(content, original):
        raise InputError(f"{path}: {difference}. Get it again from {original.url}")
    return content
