"""Tiny models with random weights and a tokenizer of bytes, which need no network."""

from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

PREFIX = "random:"

_SPECIAL = ("<pad>", "</s>", "<s>")
_COMMON = {"vocab_size": 256 + len(_SPECIAL), "pad_token_id": 0, "eos_token_id": 1}
_BART = {
    "d_model": 32,
    "bos_token_id": 2,
    "decoder_start_token_id": 1,
    "forced_eos_token_id": 1,
    "init_std": 0.1,
    **{
        f"{stack}_{name}": size
        for stack in ("encoder", "decoder")
        for name, size in {"layers": 2, "attention_heads": 2, "ffn_dim": 64}.items()
    },
}
SHAPES: dict[str, dict[str, Any]] = {
    "t5": {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0},
    "bart": _BART,
    "pegasus": _BART,
    "bert": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2},
}


def tiny_config(architecture: str, **changes: Any) -> Any:
    from transformers import AutoConfig

    return AutoConfig.for_model(architecture, **(_COMMON | SHAPES[architecture] | changes))


def byte_tokenizer() -> Any:
    from transformers import PreTrainedTokenizerFast

    pieces = [*_SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 2), ("</s>", 1)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", bos_token="<s>")
