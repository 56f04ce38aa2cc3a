"""The model converted to CTranslate2, as a contender. It cannot follow a trie, so its beams are unconstrained."""

import sys
import tempfile
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from benchmarks.searchers import DEPTH
from benchmarks.timing import Contender
from harness._support.arrays import Ragged
from harness.neural.generative.backbone import Backbone
from harness.neural.pretrained import Pretrained


def ctranslate2_contenders(backbone: Backbone, inputs: Ragged, batches: Sequence[int]) -> dict[str, Contender]:
    """In float32 and in int8, on as many threads as torch has. There are none unless the library is installed."""
    if find_spec("ctranslate2") is None:
        print("CTranslate2 is left out. To time it too: pip install '.[peers]'", file=sys.stderr)
        return {}
    import ctranslate2

    sources = [backbone.tokenizer.convert_ids_to_tokens(row) for row in inputs.tolist()]

    def translate(translator: Any, batch_size: int, count: int) -> Any:
        return translator.translate_batch(
            sources[:count],
            max_batch_size=batch_size,
            beam_size=DEPTH,
            num_hypotheses=DEPTH,
            length_penalty=0,
            max_decoding_length=backbone.docids.trie.depth + 1,
            return_scores=True,
        )

    # CTranslate2 needs a name for the unknown token, which a tokenizer of bytes lacks.
    tokenizer = deepcopy(backbone.tokenizer)
    tokenizer.unk_token = tokenizer.unk_token or tokenizer.pad_token

    contenders = {}
    with tempfile.TemporaryDirectory() as folder:
        Pretrained(backbone.model, tokenizer).save(Path(folder, "original"))
        converted = ctranslate2.converters.TransformersConverter(f"{folder}/original").convert(f"{folder}/converted")
        for precision in ("float32", "int8"):
            translator = ctranslate2.Translator(
                converted, backbone.model.device.type, compute_type=precision, intra_threads=torch.get_num_threads()
            )
            contenders[f"CTranslate2, {precision}"] = Contender(partial(translate, translator), batches)
    return contenders
