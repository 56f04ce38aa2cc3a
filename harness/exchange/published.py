"""The published runs that come with the package.

Each is a compressed file with two lines of JSON: its record, and its rankings or null. The record's tables are made
from those on the user's copy of the benchmark, which keeps the package small.
"""

import bz2
import json
from dataclasses import dataclass
from pathlib import Path

from harness._support.hashing import file_digest
from harness._support.reporter import Reporter
from harness._support.storage import empty_folder, publish
from harness.config import resolve_protocol
from harness.data.catalog import BENCHMARK_PREFIX, Catalog
from harness.errors import FileError, UserError
from harness.exchange.ranking_codec import Decoder, Encoder, Places
from harness.records.comparable import is_protocol
from harness.records.damage import damaged_tables
from harness.records.frames import NO_SCORE, read_table
from harness.records.record import PUBLISHED_MARK, RunRecord, read_if_written
from harness.records.scoring import ScoreSheets
from harness.retriever import Hit
from harness.running.exclusions import scored_queries
from harness.running.feed import benchmark_under
from harness.workspace import Workspace

FOLDER = Path(__file__).with_name("published_runs")
SUFFIX = ".jsonl.bz2"

_ROUNDING_ERROR = 1e-6
_NO_RANKINGS = b"null"


@dataclass(frozen=True)
class PublishedRun:
    """Any can be repeated. One that `has_rankings` can also stand in a report."""

    record: RunRecord
    file: Path
    has_rankings: bool

    def open_data(self, catalog: Catalog) -> str:
        """Fetch its benchmark if need be, and return what `--data` takes for it."""
        wanted = self.record.data
        if catalog.find(wanted.digest) is None:
            name = f"{BENCHMARK_PREFIX}{wanted.name}"
            built = catalog.open(name).store.manifest.digest
            if built != wanted.digest:
                raise UserError(
                    f"{wanted.name} has the digest {built[:16]} here, and the published runs are on "
                    f"{wanted.digest[:16]}. Build it again: harness data prepare {name} --force."
                )
        return wanted.pinned_name

    def unpacked(self, workspace: Workspace, reporter: Reporter) -> Path:
        """The folder of its whole record. Its hits have no scores, only an order."""
        folder = workspace.published / f"{self.record.id}-{file_digest(self.file)[:8]}"
        with workspace.holding(f"published-{self.record.id}", reporter):
            if read_if_written(folder) is None or damaged_tables(folder):
                catalog = Catalog(workspace, reporter)
                draft = empty_folder(folder.with_suffix(".draft"))
                self._scored(catalog).write(draft)
                self.record.model_copy(update={"label": self.record.display.name + PUBLISHED_MARK}).write(draft)
                publish(draft, folder)
        return folder

    def _scored(self, catalog: Catalog) -> ScoreSheets:
        record = self.record
        protocol = resolve_protocol({key: value for key, value in record.settings.items() if is_protocol(key)})
        evaluation = protocol.evaluation
        store = catalog.open(self.open_data(catalog)).store
        benchmark = benchmark_under(protocol, store)
        sheets = ScoreSheets(benchmark, record.depth, evaluation.named_metrics)
        _, line = bz2.decompress(self.file.read_bytes()).splitlines()
        encoded = json.loads(line)
        decoder = Decoder(encoded["unseen"])
        for session, of_session in enumerate(encoded["places"]):
            numbers = {benchmark.page_id(page): page for page in benchmark.corpus(session).current_numbers()}
            judged = scored_queries(benchmark, evaluation, session)
            rankings = []
            for item, places in zip(judged, of_session, strict=True):
                page_ids = decoder.decode((item.dataset, item.id), places)
                rankings.append([Hit(numbers[name], NO_SCORE) for name in page_ids])
            self._require_recorded(session, sheets.add(session, judged, rankings)[record.data.metric])
        return sheets

    def _require_recorded(self, session: int, scores: dict[str, list[float | None]]) -> None:
        for dataset, recorded in self.record.sessions[session].scores[self.record.data.metric].items():
            pairs = zip(recorded, scores[dataset], strict=True)
            if any(abs((first or 0) - (second or 0)) > _ROUNDING_ERROR for first, second in pairs):
                raise FileError(self.file, None, "its rankings do not give its scores. Install the harness again.")


def published_runs() -> list[PublishedRun]:
    """By benchmark, and then in the order of a table."""
    runs = []
    for file in FOLDER.glob(f"*{SUFFIX}"):
        with bz2.open(file) as lines:
            record = RunRecord.model_validate_json(lines.readline())
            has_rankings = lines.read(len(_NO_RANKINGS)) != _NO_RANKINGS
        runs.append(PublishedRun(record, file, has_rankings))
    return sorted(runs, key=lambda run: (run.record.data.name, run.record.display.order, run.record.settings["seed"]))


def packed(folder: Path, *, with_rankings: bool) -> bytes:
    """What the file of the finished run in `folder` holds, before it is compressed."""
    record = RunRecord.read(folder)
    for result in record.sessions:
        result.curves = {}  # no report draws them
    rankings = _encoded_rankings(folder, len(record.sessions)) if with_rankings else _NO_RANKINGS
    return record.model_dump_json().encode() + b"\n" + rankings + b"\n"


def _encoded_rankings(folder: Path, sessions: int) -> bytes:
    encoder = Encoder()
    places: list[list[Places]] = [[] for _ in range(sessions)]
    for row in read_table(folder, "rankings").itertuples():
        places[row.after_session].append(encoder.encode((row.dataset, row.query_id), row.page_ids))
    return json.dumps({"places": places, "unseen": encoder.unseen}, separators=(",", ":")).encode()
