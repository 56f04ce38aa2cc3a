"""Reads a file in SQuAD's format as retrieval question answering (ReQA, Ahmad et al. 2019).

Every sentence is a page: the sentence is its title, and the paragraph around it is its text. The sentence of each
answer is gold, and any one of them suffices.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from harness._support.lines import read_document
from harness.data.readers.folder import dataset_name
from harness.data.readers.records import Citation, PageRecord, QueryRecord
from harness.data.readers.source import PageFile, QueryFile, Source
from harness.documents import Task
from harness.errors import FileError
from harness.text import sentence_spans

DEPTH = 100  # the deepest recall that Chang et al. report


class _SquadObject(BaseModel):
    """An object of the file, whose keys may be in any letter case."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _in_lower_case(cls, value: Any) -> Any:
        return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else value


class _Answer(_SquadObject):
    text: str
    answer_start: int


class _Question(_SquadObject):
    id: str
    question: str
    answers: list[_Answer] = []


class _Paragraph(_SquadObject):
    context: str
    qas: list[_Question]


class _Article(_SquadObject):
    paragraphs: list[_Paragraph]


class _Squad(_SquadObject):
    data: list[_Article]


@dataclass
class _Records:
    pages: list[PageRecord] = field(default_factory=list)
    queries: list[QueryRecord] = field(default_factory=list)


def scan_reqa(path: Path) -> Source:
    """One session of sentences, with four fifths of the questions for training."""
    records = cache(lambda: _read_records(path))
    dataset = dataset_name(path.name.partition(".")[0])
    page_file = PageFile(path, lambda advance: enumerate(records().pages, 1), PageRecord.as_is)
    query_file = QueryFile(path, dataset, Task.OPEN_DOMAIN_QA, "dev", lambda advance: enumerate(records().queries, 1))
    return Source(
        path,
        files=[path],
        pages=lambda: [page_file],
        queries=lambda: [query_file],
        metric="recall@10",
        depth=DEPTH,
        settings={"split.sessions": 1, "split.train_share": 0.8},
    )


def _read_records(path: Path) -> _Records:
    records = _Records()
    paragraph_numbers: dict[str, int] = {}
    question_ids: set[str] = set()
    for paragraph in _read_paragraphs(path):
        text = paragraph.context
        spans = sentence_spans(text)
        if text not in paragraph_numbers:  # a paragraph that comes again adds no pages
            paragraph_numbers[text] = len(paragraph_numbers)
            for sentence, (start, end) in enumerate(spans):
                page_id = _page_id(paragraph_numbers[text], sentence)
                records.pages.append(PageRecord(page_id, title=text[start:end].strip(), paragraphs=[text], links=[]))
        sentence_starts = [start for start, _ in spans]
        for question in paragraph.qas:
            _check_question(path, question, text, question_ids)
            question_ids.add(question.id)
            records.queries.append(_query(question, text, paragraph_numbers[text], sentence_starts))
    return records


def _read_paragraphs(path: Path) -> list[_Paragraph]:
    try:
        squad = _Squad.model_validate(read_document(path))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the top"
        raise FileError(
            path,
            None,
            f"not in SQuAD's format (at {where}: {fault['msg']}). "
            "For any other data, give the folder that holds the pages and the queries.",
        ) from error
    paragraphs = []
    for article in squad.data:
        paragraphs += article.paragraphs
    return paragraphs


def _check_question(path: Path, question: _Question, text: str, earlier_ids: set[str]) -> None:
    if question.id in earlier_ids or not question.question.strip():
        raise FileError(path, None, f"question {question.id!r} is empty, or its id is used twice. Mend it.")
    for answer in question.answers:
        text_from_start = text[answer.answer_start :].lstrip()
        if answer.answer_start < 0 or not text_from_start.startswith(answer.text.strip()):
            problem = f"question {question.id!r} has no {answer.text!r:.60} at its answer_start. Mend it."
            raise FileError(path, None, problem)


def _start_of(answer: _Answer, text: str) -> int:
    """Where the answer's first word is. White space before it may belong to the previous sentence."""
    return len(text) - len(text[answer.answer_start :].lstrip())


def _query(question: _Question, text: str, paragraph_number: int, sentence_starts: list[int]) -> QueryRecord:
    gold_sentences = {bisect_right(sentence_starts, _start_of(answer, text)) - 1 for answer in question.answers}
    gold_ids = [_page_id(paragraph_number, sentence) for sentence in sorted(gold_sentences)]
    return QueryRecord(
        id=question.id,
        text=question.question,
        evidence=[[Citation(page_id, bleu_score=1.0, span=None)] for page_id in gold_ids],
        answers=[answer.text for answer in question.answers],
        paraphrases=[],
    )


def _page_id(paragraph_number: int, sentence: int) -> str:
    return f"{paragraph_number}-{sentence}"
