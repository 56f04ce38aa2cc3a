"""The kinds of task, and the markers that KILT puts in their queries."""

from enum import StrEnum

MENTION_START = "[START_ENT]"
MENTION_END = "[END_ENT]"
RELATION_MARK = "[SEP]"

Span = tuple[int, int]


class Task(StrEnum):
    FACT_CHECKING = "fact_checking"
    ENTITY_LINKING = "entity_linking"
    SLOT_FILLING = "slot_filling"
    OPEN_DOMAIN_QA = "open_domain_qa"
    DIALOGUE = "dialogue"
    GENERIC = "generic"


def mention_span(text: str) -> Span | None:
    """Where the marked mention lies in `text`, markers included."""
    start = text.find(MENTION_START)
    end = text.find(MENTION_END, start)
    return (start, end + len(MENTION_END)) if 0 <= start < end else None


def focus_of(text: str, task: Task | None) -> Span:
    """What matters most in a query: the mention, a dialogue's last turns, or else its beginning."""
    if task is Task.DIALOGUE:
        return len(text), len(text)
    return mention_span(text) or (0, 0)


def without_markers(text: str) -> str:
    for marker in (MENTION_START, MENTION_END, RELATION_MARK):
        text = text.replace(marker, " ")
    return text


def subject_of(text: str) -> str:
    """Where a query would name its page: in the marked mention, or failing that anywhere."""
    mention = mention_span(text)
    return without_markers(text[slice(*mention)] if mention else text)
