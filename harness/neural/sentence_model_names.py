"""The fingerprint of a model of sentence-transformers. A repeated command checks it, and so it must not need torch."""

import json

from harness._support.hashing import digest, file_digests
from harness.neural.model_names import model_folder
from harness.neural.prompts import prompted_revision
from harness.settings import Refers


def _sentence_model_revision(name: str) -> str | None:
    """The library keeps a model's pooling and further layers in subfolders, which `modules.json` lists."""
    fingerprint = prompted_revision(name)
    folder = model_folder(name)
    if folder is None or not (folder / "modules.json").is_file():
        return fingerprint
    subfolders = [module["path"] for module in json.loads((folder / "modules.json").read_bytes()) if module["path"]]
    return digest(fingerprint, {subfolder: file_digests(folder / subfolder) for subfolder in subfolders})


SENTENCE_MODEL = Refers(_sentence_model_revision)
"""Marks a setting that names a model for `load_sentence_model`."""
