"""What a model's name stands for, found without importing torch.

A name is one on the Hugging Face hub, a folder with a model, a folder with a peft adapter (which is merged into its
base model), or `random:<architecture>` for a tiny model with new weights.
"""

from dataclasses import dataclass
from pathlib import Path

from harness._support.hashing import digest, file_digest
from harness._support.reporter import Reporter
from harness.errors import UserError, unknown
from harness.neural import tiny
from harness.neural.adapter_folder import AdapterFolder, is_adapter
from harness.neural.export_folder import is_export
from harness.settings import Refers


@dataclass(frozen=True)
class ModelSource:
    """Where a name leads: a whole model in a folder or at a commit on the hub, and any adapter to merge into it."""

    location: str
    commit: str | None = None
    adapter: AdapterFolder | None = None


def find_model(name: str) -> ModelSource:
    folder = Path(name).expanduser()
    if is_adapter(folder):
        adapter = AdapterFolder.read(folder)
        commit = None if Path(adapter.base).is_dir() else _hub_commit(adapter.base, adapter.base_revision)
        return ModelSource(adapter.base, commit, adapter)
    if folder.is_dir():
        return ModelSource(str(folder))
    return ModelSource(name, _hub_commit(name))


def _hub_commit(name: str, branch: str | None = None) -> str:
    """The model's commit in the local cache, else the hub's newest. A run thus stays put when the hub moves on."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config_file = try_to_load_from_cache(name, "config.json", revision=branch)
        if not isinstance(config_file, str):
            config_file = hf_hub_download(name, "config.json", revision=branch)
    except Exception as error:  # the hub's client has many errors, and its HTTP library more
        raise cannot_load(name, error) from error
    return Path(config_file).parent.name


def cannot_load(name: str, error: Exception) -> UserError:
    message = str(error).strip() or type(error).__name__
    cause = message.splitlines()[0][:200]
    return UserError(
        f"Cannot load the model {name!r} ({cause}). Check its name and the network, name a folder that holds it, "
        "or use --profile smoke, which downloads nothing."
    )


def revision(name: str) -> str | None:
    """A fingerprint of all that loading the named model reads: a commit on the hub, or a digest of files."""
    if name.startswith(tiny.PREFIX):
        if name.removeprefix(tiny.PREFIX) not in tiny.SHAPES:
            raise unknown("model", name, (tiny.PREFIX + shape for shape in tiny.SHAPES))
        return None
    source = find_model(name)
    fingerprint = source.commit or _folder_digest(Path(source.location))
    if source.adapter is None:
        return fingerprint
    return digest(fingerprint, _folder_digest(source.adapter.path))


def _folder_digest(folder: Path) -> str:
    """A digest of the files in a folder, without its subfolders, which transformers does not load."""
    return digest({file.name: file_digest(file) for file in folder.iterdir() if file.is_file()})


MODEL = Refers(revision)
"""Marks a setting that names a model, so that the model's revision enters the stage keys."""


def pinned(name: str) -> tuple[str, str | None]:
    """The folder or hub name of a whole model, and the commit that `revision` stands for, for another library."""
    source = find_model(name)
    if source.adapter is not None:
        raise UserError(f"{name!r} is a peft adapter. Merge it into its base model, and name that folder.")
    return source.location, source.commit


def model_folder(name: str) -> Path | None:
    """The folder of the named model, or of the named adapter's base model. None if there is no such folder."""
    folder = Path(name).expanduser()
    if is_adapter(folder):
        folder = Path(AdapterFolder.read(folder).base)
    return folder if folder.is_dir() else None


def model_file(name: str, file_name: str, reporter: Reporter) -> Path | None:
    """One of the named model's files, fetched if need be. None if the model has no such file, as far as is known."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    if name.startswith(tiny.PREFIX):
        return None
    source = find_model(name)
    if source.commit is None:
        file = Path(source.location) / file_name
        return file if file.is_file() else None
    cached = try_to_load_from_cache(source.location, file_name, revision=source.commit)
    if cached is not None:  # the cache also knows of files that the hub lacks
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(source.location, file_name, revision=source.commit))
    except LocalEntryNotFoundError:  # most models lack the file, so a machine without a network may go on
        reporter.notice(
            f"The hub cannot be reached, so {name} is used without its {file_name}, if it has one. "
            "Run once with a network to be sure."
        )
        return None
    except EntryNotFoundError:
        return None


def is_foreign(checkpoint: str) -> bool:
    """Whether it was trained elsewhere. One of our exports says how it spells."""
    folder = model_folder(checkpoint)
    return folder is None or not is_export(folder)


def _checkpoint_revision(checkpoint: str) -> str | None:
    fingerprint = revision(checkpoint)
    # The first release took every checkpoint to write a space, so its stages of a foreign one must not be reused.
    return digest(fingerprint, "spelling tried") if fingerprint and is_foreign(checkpoint) else fingerprint


CHECKPOINT = Refers(_checkpoint_revision)
"""Marks the setting that names a trained model."""
