"""An adapter in peft's folder format: finding its base model, and merging it into that."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError

from harness.errors import UserError
from harness.neural.export_folder import enclosing_export

WEIGHTS_FILE = "adapter_model.safetensors"
_OLDER_WEIGHTS_FILE = "adapter_model.bin"
_CONFIG_FILE = "adapter_config.json"


def tied_weights(model: Any) -> dict[str, Any]:
    """The weights that serve in several places, such as tied embeddings, under each of their names."""
    weights = dict(model.named_parameters(remove_duplicate=False))
    uses = Counter(weight.data_ptr() for weight in weights.values())
    return {name: weight for name, weight in weights.items() if uses[weight.data_ptr()] > 1}


def is_adapter(folder: Path) -> bool:
    return (folder / _CONFIG_FILE).is_file()


@dataclass(frozen=True)
class AdapterFolder:
    """A stored peft adapter. `base` is the folder or hub name of the model that it was trained on."""

    path: Path
    base: str
    base_revision: str | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not any((folder / file).is_file() for file in (WEIGHTS_FILE, _OLDER_WEIGHTS_FILE)):
            raise UserError(f"The adapter {folder} has no {WEIGHTS_FILE}. Save it again with save_pretrained.")
        export = enclosing_export(folder)
        if export is not None:  # its config names the export's first place, from which it may have been moved
            return cls(folder, str(export))
        config_file = folder / _CONFIG_FILE
        try:
            config = dict(json.loads(config_file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise UserError(f"{config_file} is damaged ({error}). Save the adapter again.") from error
        return cls(folder, _find_base(folder, config.get("base_model_name_or_path")), config.get("revision"))

    def merged_into(self, model: Any) -> Any:
        """`model`, changed in place to compute what it would with the adapter, and without peft's layers."""
        from peft import PeftModel

        tied = tied_weights(model)
        originals = {id(weight): weight.detach().clone() for weight in tied.values()}
        try:
            adapted = PeftModel.from_pretrained(model, self.path, torch_device="cpu", strict_adapter_check="error")
            if adapted.active_peft_config.is_prompt_learning:
                raise ValueError("it learns a prompt, which no weights can hold")
            merged = adapted.merge_and_unload(safe_merge=True)
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise self._cannot_merge(" ".join(str(error).split())[:300]) from error
        for name, weight in tied.items():
            if not merged.get_parameter(name).equal(originals[id(weight)]):
                raise self._cannot_merge(f"it changes {name}, which is tied to another weight")
        return merged

    def _cannot_merge(self, cause: str) -> UserError:
        return UserError(
            f"Cannot merge the adapter {self.path} into the model {self.base!r} ({cause}). Check that it was trained "
            "on that model, or save a whole model that includes it and name that."
        )


def _find_base(adapter_folder: Path, name: str | None) -> str:
    """The base model that an adapter's config names. A relative path may start at the adapter's folder."""
    remedy = f"Set base_model_name_or_path in {adapter_folder / _CONFIG_FILE} to a whole model's folder or hub name."
    if not name:
        raise UserError(f"The adapter {adapter_folder} names no base model. {remedy}")
    path = Path(name).expanduser()
    for folder in (adapter_folder / path, path):
        if is_adapter(folder):
            raise UserError(f"The base model of the adapter {adapter_folder} is itself an adapter. {remedy}")
        if folder.is_dir():
            return str(folder.resolve())
    if path.is_absolute() or name.startswith("."):
        raise UserError(f"The base model of the adapter {adapter_folder} is not at {name}. {remedy}")
    return name
