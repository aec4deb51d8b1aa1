"""Where state and caches live."""

import os
from pathlib import Path

import platformdirs

_APP = "tvm-orchestrator"


def home_dir() -> Path:
    """The store, modules and logs: what cannot be made again."""
    return _folder("ORCHESTRATE_HOME", platformdirs.user_data_path(_APP))


def cache_dir() -> Path:
    """Installed toolchains and device runtimes: safe to delete."""
    return _folder("ORCHESTRATE_CACHE", platformdirs.user_cache_path(_APP))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
