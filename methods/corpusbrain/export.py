"""Writing a trained model as a folder that transformers and peft load without this package."""

from pathlib import Path
from typing import Any

from harness.neural.export_folder import ADAPTERS, TASK_MODELS, TextFormat
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.neural.generative.docids import MAX_TITLE_TOKENS
from harness.neural.peft_adapters import save_lora
from harness.neural.pretrained import Pretrained
from harness.neural.weights import Weights
from harness.text import MENTION_END, MENTION_START, RELATION_MARK
from methods.corpusbrain.adapters import lora_layers
from methods.corpusbrain.stored_weights import with_weights

_README = """\
# A generative retriever

This {model_type} model reads a query and generates the titles of the pages that answer it.

{contents}

## Loading

Run this in the present folder. It scores one title for one query, and then generates a title.

```python
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
{imports}
tokenizer = AutoTokenizer.from_pretrained(".")
{loading}

inputs = tokenizer({query!r}, return_tensors="pt")
title = tokenizer({title!r}, add_special_tokens=False).input_ids
labels = torch.tensor([[*title, tokenizer.eos_token_id]])
log_probability = -model(**inputs, labels=labels).loss.item() * labels.numel()
generated = tokenizer.decode(model.generate(**inputs, max_new_tokens=32)[0], skip_special_tokens=True)
```

Free generation can give a title that no page has. To retrieve, allow only the titles of your corpus, with `generate`'s
`prefix_allowed_tokens_fn`.

## Spelling

The model gives wrong results unless inputs and titles are spelt as in its training.

- An input is the query, with no task prefix and with the tokenizer's usual special tokens. Training cut inputs to
  {input_tokens} tokens, keeping the mention in entity linking and the last turns of a dialogue.
- For entity linking, put the mention between `{mention_start}` and `{mention_end}`, with a space on both sides of each.
- For slot filling, write `subject {relation_mark} relation`.
- A title is tokenised {leading_space}, without special tokens, and cut to {title_tokens} tokens. If an earlier
  page has the same tokens, the page's number follows in parentheses.
- An output is one or more titles, with the separator `{separator}` (token {separator_id}) between them, and then
  `{end}` (token {end_id}). A title may thus end at either token, and the harness's search adds their probabilities.
- All text is in Unicode's NFC form. A character that the vocabulary lacks is replaced by its nearest ASCII (anyascii).

## In the harness

Give the path of this folder{or_subfolder} as `backbone.checkpoint`, with these options:

    {options} --set backbone.input_tokens={input_tokens}
"""


def export_whole_model(backbone: Backbone, model: Any, settings: BackboneSettings, folder: Path) -> None:
    """Export `model`, a variant of the backbone that serves all tasks."""
    _save_model(backbone, model, settings.text_format, folder)
    _write_readme(backbone, settings, folder, contents="The one model serves all tasks.")


def export_adapters(backbone: Backbone, adapters: dict[str, Weights], settings: BackboneSettings, folder: Path) -> None:
    """Export the backbone, and each task's adapter as LoRA that computes the same."""
    _save_model(backbone, backbone.model, settings.text_format, folder)
    for task, adapter in adapters.items():
        save_lora(lora_layers(backbone.model, adapter), folder, folder / ADAPTERS / task)
    _write_readme(
        backbone,
        settings,
        folder,
        contents=_per_task_contents("a LoRA adapter", ADAPTERS, sorted(adapters)),
        imports="from peft import PeftModel\n",
        loading=f'{_loading(".")}\nmodel = PeftModel.from_pretrained(model, "{ADAPTERS}/{min(adapters)}")',
        or_subfolder=f" or of `{ADAPTERS}/<task>`",
    )


def export_task_models(
    backbone: Backbone, weights_by_task: dict[str, Weights], settings: BackboneSettings, folder: Path
) -> None:
    """Export the backbone, and each task's fully trained model."""
    text_format = settings.text_format
    _save_model(backbone, backbone.model, text_format, folder)
    for task, weights in weights_by_task.items():
        _save_model(backbone, with_weights(backbone.model, weights), text_format, folder / TASK_MODELS / task)
    _write_readme(
        backbone,
        settings,
        folder,
        contents=_per_task_contents("a whole model", TASK_MODELS, sorted(weights_by_task)),
        loading=_loading(f"{TASK_MODELS}/{min(weights_by_task)}"),
        or_subfolder=f" or of `{TASK_MODELS}/<task>`",
    )


def _save_model(backbone: Backbone, model: Any, text_format: TextFormat, folder: Path) -> None:
    from transformers import GenerationConfig

    Pretrained(model, backbone.tokenizer).save(folder)
    text_format.save(folder)
    # The first checkpoint's defaults, such as BART's forced first token, do not suit titles.
    GenerationConfig(
        decoder_start_token_id=backbone.special_tokens.start,
        eos_token_id=backbone.special_tokens.end,
        pad_token_id=model.config.pad_token_id,
    ).save_pretrained(folder)


def _per_task_contents(what: str, subfolder: str, tasks: list[str]) -> str:
    return (
        "The folder's own model is the backbone that all tasks share, which has learned only the base session. "
        f"What later\nsessions learned is in `{subfolder}/<task>`, as {what} for each task: {', '.join(tasks)}."
    )


def _loading(path: str) -> str:
    return f'model = AutoModelForSeq2SeqLM.from_pretrained("{path}")'


def _write_readme(
    backbone: Backbone,
    settings: BackboneSettings,
    folder: Path,
    *,
    contents: str,
    imports: str = "",
    loading: str | None = None,
    or_subfolder: str = "",
) -> None:
    def spelt(marker: str) -> str:
        [tokens] = backbone.input_tokeniser.plain([marker])
        return backbone.tokenizer.decode(tokens).strip()

    special = backbone.special_tokens
    readme = _README.format(
        model_type=backbone.model.config.model_type,
        contents=contents,
        imports=imports,
        loading=loading or _loading("."),
        query=f"Ada Lovelace {spelt(RELATION_MARK)} father",
        title=" Ada Lovelace" if settings.leading_space else "Ada Lovelace",
        input_tokens=settings.input_tokens,
        mention_start=spelt(MENTION_START),
        mention_end=spelt(MENTION_END),
        relation_mark=spelt(RELATION_MARK),
        leading_space="with a space before it" if settings.leading_space else "with no space before it",
        title_tokens=MAX_TITLE_TOKENS,
        separator=backbone.tokenizer.convert_ids_to_tokens(special.separator),
        separator_id=special.separator,
        end=backbone.tokenizer.convert_ids_to_tokens(special.end),
        end_id=special.end,
        or_subfolder=or_subfolder,
        options=settings.text_format.as_options(),
    )
    (folder / "README.md").write_text(readme, encoding="utf-8")
