"""The speed of our training against transformers' `Seq2SeqTrainer` with `DataCollatorForSeq2Seq`, on the same pairs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.peak import print_peak_shares
from benchmarks.subject import subject_parser, trained_subject
from benchmarks.timing import print_machine, print_race, race
from benchmarks.trainers import training_contenders
from harness.neural.training.pairs import labelled_pairs
from methods.corpusbrain.adapters import with_adapter

_BATCH_SIZES = (16, 32, 64)
_TUNING_PAIRS = 128
_MAX_QUERIES_TOKENISED = 100_000


def main() -> None:
    parser = subject_parser(__doc__)
    parser.add_argument("--pairs", type=int, default=256, help="labelled pairs of the base session to train on")
    arguments = parser.parse_args()
    subject = trained_subject(arguments)
    backbone = subject.backbone

    labelled = subject.benchmark.labels().train[:_MAX_QUERIES_TOKENISED]
    examples, _ = backbone.examples(list(labelled_pairs(labelled)))
    order = np.random.default_rng(0).permutation(len(examples))
    examples = examples.take(order[: arguments.pairs])
    lengths = examples.sources.lengths
    size = f"{len(examples)} pairs of {lengths.mean():.0f} tokens (at most {lengths.max()})"

    model_makers: dict[str, Callable[[], Any]] = {
        "full": backbone.trainable,
        "adapter": lambda: with_adapter(backbone.model, subject.settings.adapter, None, seed=0),
    }
    for kind, make_model in model_makers.items():
        contenders = training_contenders(backbone.tokenizer, make_model, examples, _BATCH_SIZES)
        race(contenders, len(examples), tuning_count=min(len(examples), _TUNING_PAIRS), repeats=arguments.repeats)
        print_race(f"{subject.title}, {kind}: {size}", "pairs", contenders)
        print_peak_shares({"ours": contenders["ours"]}, len(examples), backbone.model.device)
    print_machine()


if __name__ == "__main__":
    main()
