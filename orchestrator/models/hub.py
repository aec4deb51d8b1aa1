"""Downloads model files from the Hugging Face Hub into the cache."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from orchestrator.errors import InvalidValue, UnavailableError, quoted
from orchestrator.paths import cache_dir
from orchestrator.spec.job.origins import HubFile
from orchestrator.toolchains.cache import digest_of


def download(origin: HubFile, beside: str | None = None) -> Path:
    """Download the file, or its sibling named `beside`, and return the local path.

    Without a network, a cached copy is used.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        import huggingface_hub
        from huggingface_hub import errors
    except ImportError:
        remedy = "Run `pip install 'tvm-orchestrator[hub]'`."
        raise UnavailableError(f"{origin} needs the package huggingface_hub", remedy) from None

    file = origin.file.parent / beside if beside else origin.file
    if file.is_absolute() or ".." in PurePosixPath(file).parts:
        raise InvalidValue(
            f"{origin} names data outside its folder: {quoted(beside)}", "Export it anew."
        )
    folder = cache_dir() / "hub" / digest_of([origin.repository, origin.revision or "main"])
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # The cache may be another user's, or read-only.
            folder.parent.chmod(0o700)  # A model may be private.
        downloaded = huggingface_hub.hf_hub_download(
            origin.repository, str(file), revision=origin.revision, local_dir=folder
        )
    except errors.LocalEntryNotFoundError:
        remedy = "Check the network, or download the file elsewhere and give its path."
        raise UnavailableError(f"the Hugging Face Hub did not serve {origin}", remedy) from None
    except (errors.HfHubHTTPError, errors.HFValidationError):
        cause = (
            f"the Hugging Face Hub has no {file} in {origin.repository}, or does not give it out"
        )
        remedy = "Check the address. A private or gated model needs HF_TOKEN."
        raise InvalidValue(cause, remedy) from None
    except OSError as error:
        cause = f"cannot download {origin}: {error.strerror or type(error).__name__}"
        raise UnavailableError(cause, "Check the network, and that the disk has room.") from None
    with suppress(OSError):
        os.utime(folder)  # Retention goes by the last use.
    return Path(downloaded)
