"""The wall time of whole commands, against that of importing the libraries which a trained method needs."""

import argparse
import statistics
import tempfile

from benchmarks.timing import print_machine, python_seconds
from harness.cli.output import print_table

_RUN = "harness run --method corpusbrainpp --profile smoke --data demo-24"
_PEER = "Importing torch, transformers' T5 and MLflow"


def one_turn() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as workspace:
        run = ["-m", *_RUN.split(), "--workspace", workspace]
        return {
            _PEER: python_seconds("-c", "import torch, mlflow; from transformers import T5ForConditionalGeneration"),
            "harness --help": python_seconds("-m", "harness", "--help"),
            "harness list methods": python_seconds("-m", "harness", "list", "methods"),
            _RUN: python_seconds(*run),
            "The same, when it is finished": python_seconds(*run),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    turns = [one_turn() for _ in range(parser.parse_args().repeats)]
    rows = [
        [
            name,
            f"{statistics.median(turn[name] for turn in turns):.1f}",
            f"{statistics.median(turn[name] / turn[_PEER] for turn in turns):.2f}x",
        ]
        for name in turns[0]
    ]
    print_table("Whole commands", ["", "Median (s)", "Ratio"], rows)
    print_machine()


if __name__ == "__main__":
    main()
