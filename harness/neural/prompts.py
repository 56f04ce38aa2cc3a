"""The words that an embedding model was trained to find before each query and each page, such as E5's "query: "."""

import json
import re
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from harness._support.hashing import digest
from harness._support.reporter import Reporter
from harness.neural.model_names import model_file, revision
from harness.settings import OPT_IN, Refers, Settings

_DECLARATION = "config_sentence_transformers.json"
_PAGE_PROMPT_NAMES = ("document", "passage", "corpus")
_SAVED_FILE = "prompts.json"  # absent if there are none


class Prompts(NamedTuple):
    query: str = ""
    page: str = ""

    def save(self, folder: Path) -> None:
        if any(self):
            (folder / _SAVED_FILE).write_text(json.dumps(self._asdict()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        file = folder / _SAVED_FILE
        return cls(**json.loads(file.read_bytes())) if file.exists() else cls()


NO_PROMPTS = Prompts()

# Models whose cards ask for prompts that their files do not declare, by the last part of their name.
_UNDECLARED = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": Prompts("query: ", "passage: "),
}


def own_prompts(model: str, reporter: Reporter | None = None) -> Prompts:
    """Those that the named model declares for sentence-transformers, or else is known to need."""
    file = model_file(model, _DECLARATION, reporter or Reporter())
    declaration = json.loads(file.read_bytes()) if file else {}
    by_name = {name: prompt for name, prompt in (declaration.get("prompts") or {}).items() if prompt}
    if by_name:
        default = by_name.get(declaration.get("default_prompt_name"), "")
        page_prompts = [by_name[name] for name in _PAGE_PROMPT_NAMES if name in by_name]
        return Prompts(by_name.get("query", default), page_prompts[0] if page_prompts else default)
    for pattern, prompts in _UNDECLARED.items():
        if re.fullmatch(pattern, Path(model).name, re.IGNORECASE):
            return prompts
    return NO_PROMPTS


def prompted_revision(model: str) -> str | None:
    """A fingerprint of the model, and of its prompts if it has any."""
    fingerprint = revision(model)
    prompts = own_prompts(model)
    return digest(fingerprint, prompts) if any(prompts) else fingerprint


PROMPTED_MODEL = Refers(prompted_revision)
"""Marks a setting that names a model which is used with its prompts."""


class PromptSettings(Settings):
    """Prompts in place of the model's own. An empty one turns it off."""

    query: Annotated[str | None, OPT_IN] = Field(None, description="Put before each query; null is the model's own")
    page: Annotated[str | None, OPT_IN] = Field(None, description="Put before each passage; null is the model's own")

    def for_models(self, query_model: str, page_model: str, reporter: Reporter) -> Prompts:
        query = own_prompts(query_model, reporter).query if self.query is None else self.query
        page = own_prompts(page_model, reporter).page if self.page is None else self.page
        return Prompts(query, page)
