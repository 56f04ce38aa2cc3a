"""BART, T5 and BERT described in one form, so that one training pass serves all three, and one decoder the first two.

A `Network` holds no weights of its own. It calls the modules of a transformers model, adapters included.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from harness.neural.fast.linear import for_search
from harness.neural.fast.sparse import SparseReluProjection

Map = Callable[[Tensor], Tensor]

_TRANSFORMERS_MARK = "_harness_runs_through_transformers"


@dataclass(frozen=True)
class Attention:
    """An attention sub-layer's four projections, and its layer norm."""

    query: Map
    key: nn.Linear
    value: nn.Linear
    output: Map
    norm: Map


@dataclass(frozen=True)
class Layer:
    """One transformer layer. Only a decoder's has cross-attention."""

    self_attention: Attention
    cross_attention: Attention | None
    feed_forward: Map
    feed_forward_norm: Map


@dataclass(frozen=True)
class Stack:
    """An encoder or a decoder. `embed` takes tokens and positions, and `position_bias` a sequence's length."""

    embed: Callable[[Tensor, Tensor], Tensor]
    layers: list[Layer]
    finish: Map
    position_bias: Callable[[int], Tensor] | None
    heads: int
    attention_scale: float
    norm_first: bool
    dropout: float

    def residual(self, hidden: Tensor, norm: Map, sublayer: Map) -> Tensor:
        """A sub-layer with its residual connection and layer norm (Eq. 13 of CorpusBrain++).

        T5 normalises the sub-layer's input, where BART and BERT normalise the sum.
        """
        if self.norm_first:
            return hidden + _dropout(sublayer(norm(hidden)), self.dropout)
        return norm(hidden + _dropout(sublayer(hidden), self.dropout))


@dataclass(frozen=True)
class Network:
    """An encoder-decoder model. Its logits are `functional.linear(decoder's output, head_weight, head_bias)`."""

    encoder: Stack
    decoder: Stack
    head_weight: Tensor
    head_bias: Tensor | None


@dataclass(frozen=True)
class TransformersNetwork:
    """Stands in for the `Network` of a model that must run through transformers' own forward pass."""

    model: Any


def is_t5_or_bart(model: Any) -> bool:
    return model.config.model_type in ("t5", "bart")


def use_transformers(model: Any) -> None:
    """Keep the hand-written code away from this model, and from every copy that is made of it from now on."""
    # An attribute of the module is copied with it. Unlike one of its config, it is not saved.
    setattr(model, _TRANSFORMERS_MARK, True)


def uses_transformers(model: Any) -> bool:
    """Whether `use_transformers` was called on this model, or on the one that it is a copy of."""
    return getattr(model, _TRANSFORMERS_MARK, False)


def is_supported(model: Any) -> bool:
    """Whether this encoder-decoder model runs through the hand-written code."""
    return is_t5_or_bart(model) and not uses_transformers(model)


def network_of(model: Any, dropout: float = 0.0, *, searching: bool = False) -> Network | TransformersNetwork:
    """The model's `fast_network`, or a stand-in if it must run through transformers."""
    if is_supported(model):
        return fast_network(model, dropout, searching=searching)
    return TransformersNetwork(model)


def tokens_per_search_batch(network: Network | TransformersNetwork, batch_tokens: int, beams: int) -> int:
    """Fewer under transformers, which copies each query's states for every beam."""
    return batch_tokens if isinstance(network, Network) else batch_tokens // beams


def fast_network(model: Any, dropout: float = 0.0, *, searching: bool = False) -> Network:
    """A T5 or BART model as a `Network`. One for `searching` may hold copies of weights, and gives no gradients."""
    if searching:
        model = for_search(model)
    if model.config.model_type == "t5":
        return _t5_network(model, dropout, searching)
    return _bart_network(model, dropout)


def _dropout(hidden: Tensor, rate: float) -> Tensor:
    return functional.dropout(hidden, rate) if rate else hidden


def _identity(hidden: Tensor) -> Tensor:
    return hidden


def _t5_network(model: Any, dropout: float, searching: bool) -> Network:
    decoder_scale = model.config.d_model**-0.5 if model.config.scale_decoder_outputs else 1.0
    return Network(
        encoder=_t5_stack(model.encoder, 1.0, dropout, searching),
        decoder=_t5_stack(model.decoder, decoder_scale, dropout, searching),
        head_weight=model.lm_head.weight,
        head_bias=None,
    )


def _t5_stack(stack: Any, output_scale: float, dropout: float, searching: bool) -> Stack:
    first_attention = stack.block[0].layer[0].SelfAttention  # it holds the position bias of all layers
    return Stack(
        embed=lambda tokens, positions: _dropout(stack.embed_tokens(tokens), dropout),
        layers=[_t5_layer(block, dropout, searching) for block in stack.block],
        finish=lambda hidden: _dropout(stack.final_layer_norm(hidden), dropout) * output_scale,
        position_bias=lambda length: first_attention.compute_bias(length, length),
        heads=stack.config.num_heads,
        attention_scale=1.0,
        norm_first=True,
        dropout=dropout,
    )


def _t5_layer(block: Any, dropout: float, searching: bool) -> Layer:
    first, *middle, last = block.layer
    return Layer(
        self_attention=_t5_attention(first.SelfAttention, first.layer_norm),
        cross_attention=_t5_attention(middle[0].EncDecAttention, middle[0].layer_norm) if middle else None,
        feed_forward=_t5_feed_forward(last.DenseReluDense, dropout, searching),
        feed_forward_norm=last.layer_norm,
    )


def _t5_attention(module: Any, norm: Map) -> Attention:
    return Attention(module.q, module.k, module.v, module.o, norm)


def _t5_feed_forward(module: Any, dropout: float, searching: bool) -> Map:
    def gated(hidden: Tensor) -> Tensor:
        activations = module.act(module.wi_0(hidden)) * module.wi_1(hidden)
        return module.wo(_dropout(activations, dropout))

    def plain(hidden: Tensor) -> Tensor:
        activations = module.act(module.wi(hidden))
        return module.wo(_dropout(activations, dropout))

    if hasattr(module, "wi_0"):
        return gated
    is_relu_then_linear = isinstance(module.act, nn.ReLU) and isinstance(module.wo, nn.Linear)
    if searching and is_relu_then_linear and module.wo.weight.is_cpu:
        project = SparseReluProjection(module.wo)
        return lambda hidden: project(module.wi(hidden))
    return plain


def _bart_network(model: Any, dropout: float) -> Network:
    return Network(
        encoder=_bart_stack(model.model.encoder, dropout),
        decoder=_bart_stack(model.model.decoder, dropout),
        head_weight=model.lm_head.weight,
        head_bias=model.final_logits_bias[0],
    )


def _bart_stack(stack: Any, dropout: float) -> Stack:
    def embed(tokens: Tensor, positions: Tensor) -> Tensor:
        table = stack.embed_positions
        position_embeddings = functional.embedding(positions + table.offset, table.weight)
        embeddings = stack.embed_tokens(tokens) + position_embeddings
        return _dropout(stack.layernorm_embedding(embeddings), dropout)

    first_attention = stack.layers[0].self_attn
    return Stack(
        embed=embed,
        layers=[_bart_layer(layer) for layer in stack.layers],
        finish=_identity,
        position_bias=None,
        heads=first_attention.num_heads,
        attention_scale=first_attention.scaling,
        norm_first=False,
        dropout=dropout,
    )


def _bart_layer(layer: Any) -> Layer:
    cross_attention = None
    if hasattr(layer, "encoder_attn"):
        cross_attention = _bart_attention(layer.encoder_attn, layer.encoder_attn_layer_norm)
    return Layer(
        self_attention=_bart_attention(layer.self_attn, layer.self_attn_layer_norm),
        cross_attention=cross_attention,
        feed_forward=lambda hidden: layer.fc2(layer.activation_fn(layer.fc1(hidden))),
        feed_forward_norm=layer.final_layer_norm,
    )


def _bart_attention(module: Any, norm: Map) -> Attention:
    return Attention(module.q_proj, module.k_proj, module.v_proj, module.out_proj, norm)


def bert_stack(model: Any) -> Stack:
    """BERT as a `Stack`, for texts of one segment. It has dropout if the model is in training mode."""
    tables = model.embeddings
    heads = model.config.num_attention_heads

    def embed(tokens: Tensor, positions: Tensor) -> Tensor:
        embeddings = tables.word_embeddings(tokens) + tables.token_type_embeddings.weight[0]
        embeddings = embeddings + tables.position_embeddings(positions)
        return tables.dropout(tables.LayerNorm(embeddings))

    return Stack(
        embed=embed,
        layers=[_bert_layer(layer) for layer in model.encoder.layer],
        finish=_identity,
        position_bias=None,
        heads=heads,
        attention_scale=(model.config.hidden_size // heads) ** -0.5,
        norm_first=False,
        dropout=tables.dropout.p if model.training else 0.0,
    )


def _bert_layer(layer: Any) -> Layer:
    inputs = layer.attention.self
    output = layer.attention.output
    return Layer(
        self_attention=Attention(inputs.query, inputs.key, inputs.value, output.dense, output.LayerNorm),
        cross_attention=None,
        feed_forward=lambda hidden: layer.output.dense(layer.intermediate(hidden)),
        feed_forward_norm=layer.output.LayerNorm,
    )
