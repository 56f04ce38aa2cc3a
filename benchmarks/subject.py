"""The data and the model that a benchmark measures."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass

from harness._support.config_file import parse_assignment
from harness._support.progress import ConsoleReporter
from harness.config import resolve
from harness.data.benchmark import Benchmark
from harness.neural.generative.backbone import Backbone
from harness.retriever import Context
from harness.running.runner import Run
from harness.workspace import Workspace
from methods.corpusbrain.settings import CorpusBrainSettings


@dataclass(frozen=True)
class Subject:
    """A benchmark, and a generative model that has been trained on it."""

    benchmark: Benchmark
    settings: CorpusBrainSettings
    backbone: Backbone
    title: str


def subject_parser(description: str | None) -> ArgumentParser:
    """A parser with the flags that `trained_subject` reads."""
    parser = ArgumentParser(description=description)
    parser.add_argument("--data", default="demo", help="demo, a prepared name or a KILT folder")
    parser.add_argument("--profile", default="laptop")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as for harness run")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--workspace")
    return parser


def trained_subject(arguments: Namespace, input_tokens: int | None = None) -> Subject:
    """The method `direct` after its last session: the base model, with every title in its trie.

    It comes from the cache if it is there. `input_tokens` replaces the length at which the model cuts a query.
    """
    overrides = dict(map(parse_assignment, arguments.set))
    config = resolve("direct", data=arguments.data, profile=arguments.profile, overrides=overrides)
    settings = config.settings
    assert isinstance(settings, CorpusBrainSettings)
    workspace = Workspace.at(arguments.workspace)
    with ConsoleReporter().active() as display:
        context = Context(display, arguments.device)
        run = Run(config, workspace, context)
        stage = run.loop().train_all()
    backbone_settings = settings.backbone
    if input_tokens:
        backbone_settings = backbone_settings.model_copy(update={"input_tokens": input_tokens})
    backbone = Backbone.load(stage.output, backbone_settings, Context(device=arguments.device))
    return Subject(run.benchmark, settings, backbone, f"{settings.backbone.source} on {run.data.title}")
