"""Whether a trained model writes a space before a title.

To BART, "Paris" and " Paris" are different tokens. Our models write the second, and those of CorpusBrain's authors the
first. Under the wrong spelling a model still ranks pages, only badly, and its files do not say which is right.
"""

from typing import Any

import numpy as np
import torch

from harness._support.iteration import evenly_spaced
from harness.documents import Corpus
from harness.neural.fast.forward import padded
from harness.neural.tokenising import InputTokeniser
from harness.text import name_of

_TRIED_PAGES = 32
_CLEAR_LOG_RATIO = 2  # the median title must be likelier by this much


@torch.inference_mode()
def omits_leading_space(model: Any, tokeniser: InputTokeniser, corpus: Corpus) -> bool:
    """Show the model the start of some pages, and compare its odds for their titles' first token in both spellings."""
    pages = evenly_spaced(corpus.current_numbers(), _TRIED_PAGES)
    titles = [name_of(corpus, page) for page in pages]
    spellings = zip(tokeniser.plain(titles), tokeniser.plain([f" {title}" for title in titles]), strict=True)
    first_tokens = {row: (bare[0], spaced[0]) for row, (bare, spaced) in enumerate(spellings) if bare and spaced}
    if not first_tokens:
        return False

    tokens, mask = padded(tokeniser.openings(corpus[page] for page in pages), model.config.pad_token_id, model.device)
    start = torch.full_like(tokens[:, :1], model.config.decoder_start_token_id)
    logits = model(input_ids=tokens, attention_mask=mask, decoder_input_ids=start).logits[:, 0].cpu().numpy()
    log_ratios = [logits[row, bare] - logits[row, spaced] for row, (bare, spaced) in first_tokens.items()]
    return bool(np.median(log_ratios) > _CLEAR_LOG_RATIO)
