"""Search and training against their peers on one device, with random weights in t5-small's shape and no download.

Random weights rule out no beam early and give no sparse layers, so search gains less than with a trained model.
"""

from argparse import ArgumentParser

import numpy as np
import torch

from benchmarks.agreement import agreement
from benchmarks.peer import DictTrie
from benchmarks.searchers import search_contenders
from benchmarks.timing import print_machine, print_race, race
from benchmarks.trainers import training_contenders
from harness._support.arrays import Ragged
from harness.neural import tiny
from harness.neural.devices import pick_device
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.neural.generative.docids import Docids
from harness.neural.pretrained import Pretrained, frozen_on
from harness.neural.training.examples import Examples
from harness.retriever import Context

_T5_SMALL = {"vocab_size": 32_128, "d_model": 512, "d_kv": 64, "d_ff": 2048, "num_layers": 6, "num_heads": 8}
_FIRST_PLAIN_TOKEN = 256 + 3  # after the byte tokenizer's own, among which are the special ones
_TITLES = 5000


def random_rows(count: int, shortest: int, longest: int, random: np.random.Generator) -> Ragged:
    lengths = random.integers(shortest, longest + 1, count)
    return Ragged.of([random.integers(_FIRST_PLAIN_TOKEN, _T5_SMALL["vocab_size"], size).tolist() for size in lengths])


def random_backbone(device: torch.device, random: np.random.Generator) -> Backbone:
    from transformers import AutoModelForSeq2SeqLM

    torch.manual_seed(0)
    model = frozen_on(device, AutoModelForSeq2SeqLM.from_config(tiny.tiny_config("t5", **_T5_SMALL)))
    docids = Docids.of(random_rows(_TITLES, 2, 6, random))
    settings = BackboneSettings(model="random:t5", train_embeddings=False)
    return Backbone(Pretrained(model, tiny.byte_tokenizer()), docids, settings, Context(device=str(device)))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--queries", type=int, help="to search and to train on; by default 512, or on a CPU 16")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    device = pick_device(arguments.device)
    count = arguments.queries or (16 if device.type == "cpu" else 512)
    batches = [max(1, count // 8), max(1, count // 2)]

    random = np.random.default_rng(0)
    backbone = random_backbone(device, random)
    inputs = random_rows(count, 8, 32, random)
    dict_trie = DictTrie(backbone.docids.paths.tolist(), backbone.special_tokens.end)
    searchers = search_contenders(backbone, backbone.docids.trie, dict_trie, inputs, batches)
    race(searchers, count, tuning_count=max(batches), repeats=arguments.repeats)
    print_race(f"Search on {device}: {count} queries, {_TITLES:,} titles", "queries", searchers)
    print(agreement(searchers["exact"].result, searchers["generate"].result), end="\n\n", flush=True)

    targets = [backbone.docids.target([page], backbone.special_tokens) for page in random.integers(_TITLES, size=count)]
    trainers = training_contenders(
        backbone.tokenizer, backbone.trainable, Examples(inputs, Ragged.of(targets)), batches
    )
    race(trainers, count, tuning_count=count, repeats=arguments.repeats)
    print_race(f"Training on {device}: {count} pairs", "pairs", trainers)
    print_machine()


if __name__ == "__main__":
    main()
