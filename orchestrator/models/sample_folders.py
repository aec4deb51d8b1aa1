"""Finds the files of `model.samples`."""

import os
from pathlib import Path

from orchestrator.errors import InvalidValue
from orchestrator.spec.job.inputs import ARRAY_SUFFIXES

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".ppm", ".pgm", ".tif", ".tiff")
SAMPLE_SUFFIXES = ARRAY_SUFFIXES + IMAGE_SUFFIXES

_MOST_ENTRIES = 2_000_000
_FOLDERS_OF_TOOLS = ("__MACOSX", "@eaDir")  # They hold thumbnails and metadata named as images.


def find_sample_files(path: Path) -> list[Path]:
    """Return the file itself, or the images and arrays in a folder and below it, by name."""
    if not path.is_dir():
        return [path]
    files, seen, entries = [], set(), 0
    for folder, subfolders, names in os.walk(path, onerror=_refuse_folder, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        if (entries := entries + len(names) + len(subfolders)) > _MOST_ENTRIES:
            cause = f"{path} holds over {_MOST_ENTRIES:,} files"
            raise InvalidValue(cause, "Name a folder with a part of them.")
        subfolders[:] = sorted(n for n in subfolders if n[0] != "." and n not in _FOLDERS_OF_TOOLS)
        files += [
            Path(folder, name)
            for name in sorted(names)
            if name[0] != "." and name.lower().endswith(SAMPLE_SUFFIXES)
        ]
    if not files:
        remedy = f"Its files must end in {', '.join(SAMPLE_SUFFIXES)}."
        raise InvalidValue(f"there is no sample in {path}", remedy)
    return files


def _refuse_folder(error: OSError) -> None:
    raise InvalidValue(f"cannot read {error.filename}: {error.strerror}", "Check the path.")
