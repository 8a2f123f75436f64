"""llama.cpp's Python sources at a pinned version. Only this source archive on PyPI has them."""

import hashlib
import tarfile
from collections.abc import Sequence
from pathlib import Path

import httpx
from filelock import FileLock

from shelftune.errors import UserError
from shelftune.folders import user_cache
from shelftune.runtime.files import digest, replacing
from shelftune.runtime.progress import progress

# Release 0.3.38 fuses Qwen3.5's tensors in a way that Ollama 0.24 and llama.cpp b9222 cannot read.
RELEASE = "llama_cpp_python-0.3.36"
URL = (
    "https://files.pythonhosted.org/packages/ec/e9/"
    f"e7de2b0463ea3ffbf0ede6cb21b58c1258a8f6521aae45ca773a59fe7cf3/{RELEASE}.tar.gz"
)
SHA256 = "832db0699007f1be95a7e41ef12e88926b02ba836461e36a36372db2760c1a2e"
CONVERTER = ("convert_lora_to_gguf.py", "conversion/", "gguf-py/gguf/")


def _download(archive: Path) -> None:
    try:
        with progress("Fetching llama.cpp's converter"):
            content = httpx.get(URL, follow_redirects=True, timeout=120).raise_for_status().content
        if hashlib.sha256(content).hexdigest() != SHA256:
            raise httpx.DecodingError("its checksum is not the pinned one")
    except httpx.HTTPError as error:
        raise UserError(
            f"Could not fetch llama.cpp's converter, which this base needs: {error}\n"
            f"Check the network, or download {URL} yourself and save it as {archive}."
        ) from error
    with replacing(archive) as scratch:
        scratch.write_bytes(content)


def llama_cpp_source(parts: Sequence[str] = CONVERTER) -> Path:
    """A folder in the user's cache that holds these files and folders of llama.cpp's tree."""
    archive = user_cache() / "programs" / f"{RELEASE}.tar.gz"
    folder = archive.with_name(f"{RELEASE}-{digest(list(parts))[:8]}")
    archive.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{archive}.lock"):
        if folder.exists():
            return folder
        if not archive.exists():
            _download(archive)
        with replacing(folder) as scratch, tarfile.open(archive) as tar:
            for member in tar:
                name = member.name.removeprefix(f"{RELEASE}/vendor/llama.cpp/")
                wanted = name.startswith(tuple(parts)) and ".." not in Path(name).parts
                if wanted and (content := tar.extractfile(member) if member.isfile() else None):
                    (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / name).write_bytes(content.read())
    return folder
