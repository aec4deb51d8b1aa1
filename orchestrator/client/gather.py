"""Gathers the files that a job or a bench needs, and names them as the service will."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.client.hashes import described
from orchestrator.errors import InputError, InvalidValue, quoted
from orchestrator.models.sample_folders import find_sample_files
from orchestrator.runs.export_contents import exported_files
from orchestrator.runs.queue.rules import check_work, checked_data_files, jobs_of, pipeline_refusal
from orchestrator.spec.campaign.campaign import Campaign, load_campaign
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.spec.job.job import Job, load_job
from orchestrator.spec.job.options import default_job, is_a_model
from orchestrator.spec.kinds import kind_of
from orchestrator.spec.reader.document import read_document
from orchestrator.spec.reader.paths import alias_key, on_this_machine, resolving_paths
from orchestrator.spec.submission import MOST_FILES, Submission, UploadedFile
from orchestrator.store.files import MANIFEST_FILE


@dataclass
class Upload:
    """Local files, under the nearest folder that holds them all."""

    files: list[Path] = field(default_factory=list)
    documents: list[Path] = field(default_factory=list)
    mentions: list[tuple[Path, str, Path]] = field(default_factory=list)
    """Each path that a document writes: the document's folder, the text, and what it means."""

    @property
    def root(self) -> Path:
        folders = [each.parent for each in (*self.files, *(m[2] for m in self.mentions))]
        return Path(os.path.commonpath(set(folders))) if folders else Path()

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def submission(self, **fields: Any) -> tuple[Submission, dict[UploadedFile, Path]]:
        """Return the request, and a local file for each content in it."""
        root, paths = self.root, dict.fromkeys(self.files)
        if len(paths) > MOST_FILES:
            cause = f"there are {len(paths):,} files to send, and the limit is {MOST_FILES:,}"
            raise InputError(cause, "Use a part of the samples, or stack them in an .npz file.")
        if odd := next((each for each in paths if not _is_text(each.relative_to(root))), None):
            raise InputError(f"the name of {odd} is not in UTF-8", "Rename it.")
        files = {each.relative_to(root).as_posix(): described(each) for each in paths}
        aliases = {
            alias_key(root, folder, written): path.relative_to(root).as_posix()
            for folder, written, path in self.mentions
        }
        documents = [each.relative_to(root).as_posix() for each in self.documents]
        request = validated(files=files, aliases=aliases, documents=documents, **fields)
        return request, {file: root / name for name, file in files.items()}


def validated(**fields: Any) -> Submission:
    try:
        return Submission.model_validate(fields)
    except ValidationError as failure:
        error = failure.errors()[0]
        name = next(str(each) for each in reversed(error["loc"]) if isinstance(each, str))
        raise InputError(f"{name}: {error['msg']}", "Change it, and submit again.") from None


def gather_job(written: str) -> tuple[Upload, Path]:
    """Return the files of a job, a campaign or a model, and the one of them that is named."""
    upload = Upload()

    def note(folder: Path, text: str) -> Path:
        path = on_this_machine(folder, text)
        upload.mentions.append((folder, text, _without_links(path)))
        return path

    work: Job | Campaign
    if is_a_model(written):
        work = default_job(written, Inventory())
        entry = _without_links(on_this_machine(Path.cwd(), written))
    else:
        with resolving_paths(note):
            work = _load(Path(written))
        entry = _without_links(Path(written).absolute())
        members = work.members if isinstance(work, Campaign) else ()
        upload.documents = [entry, *(_without_links(m.job.file.absolute()) for m in members)]
    check_work(work, is_admin=True)  # The service knows the role.
    upload.files.append(entry)
    for job in jobs_of(work):
        upload.files += _files_beside(job)
    upload.files += [path for _, _, path in upload.mentions if not path.is_dir()]
    return upload, entry


def gather_bench(modules: Sequence[str], inputs: Sequence[str]) -> tuple[Upload, dict[str, Any]]:
    """Return the local files of a bench, and its arguments. A name of no file is a run's."""
    upload, local = Upload(), {}
    for text in modules:
        if os.path.lexists(text) or "/" in text:
            local[text] = path = _without_links(Path(os.path.normpath(Path(text).absolute())))
            upload.mentions.append((path.parent, path.name, path))
            upload.files += _files_of_module(path)
    upload.documents = [each for each in upload.files if each.name == MANIFEST_FILE]
    values = [_input_parts(text) for text in inputs]
    for _, value in values:
        if not value[:1].isdigit() or Path(value).suffix:
            local[value] = _without_links(on_this_machine(Path.cwd(), value))
            upload.files.append(local[value])

    def named(text: str) -> str:
        return f"./{upload.name_of(local[text])}" if text in local else text

    arguments = {"modules": list(map(named, modules)), "inputs": [n + named(v) for n, v in values]}
    return upload, arguments


def _load(path: Path) -> Job | Campaign:
    kind = kind_of(read_document(path))
    if kind == "pipeline":
        raise pipeline_refusal(path)
    return load_campaign(path, None) if kind == "campaign" else load_job(path, None)


def _files_beside(job: Job) -> Iterable[Path]:
    """Yield the files that a job needs without naming them: external data, and its samples."""
    model = job.model
    if isinstance(model.path, Path):
        yield from checked_data_files(_without_links(model.path))
    if model.samples:
        try:
            yield from find_sample_files(_without_links(model.samples))
        except InvalidValue as invalid:
            raise job.error_at(("model", "samples"), invalid.cause, invalid.remedy) from None


def _files_of_module(path: Path) -> list[Path]:
    if path.is_dir():
        if not (files := list(exported_files(path))):
            raise InputError(f"{path} is not a folder that `export` wrote", "Name a module.")
        return files
    if not path.exists():
        raise InputError(f"there is no file {quoted(path)}", "Check the path.")
    if path.suffix.lower() not in (".onnx", ".tflite"):  # Its manifest and weights go with it.
        beside = list(exported_files(path.parent))
        return beside if path in beside else [path]
    try:
        return [path, *checked_data_files(path)]
    except InvalidValue as invalid:
        raise InputError(invalid.cause, invalid.remedy) from None


def _input_parts(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return (name + equals, value) if equals and not os.path.lexists(text) else ("", text)


def _without_links(path: Path) -> Path:
    """Resolve the folder, which paths start from. A link to a file keeps its own name."""
    return path.parent.resolve() / path.name


def _is_text(path: Path) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in str(path))
