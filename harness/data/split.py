"""When each page arrives, and which queries are held out (§2.2). Only SHA-256 decides, so it never varies."""

import hashlib
from collections.abc import Iterable
from fractions import Fraction
from itertools import accumulate
from typing import Literal

import numpy as np
from pydantic import Field

from harness.errors import UserError
from harness.settings import Settings

MAX_SESSIONS = 1000


class SplitSettings(Settings):
    order: Literal["random", "given"] = Field("random", description="given follows the data's own sessions or dates")
    seed: int = Field(0, ge=0, description="Seeds the order of pages and the validation slice")
    sessions: int = Field(5, ge=1, le=MAX_SESSIONS, description="Sessions, the base one included")
    base_share: float = Field(0.6, gt=0, lt=1, description="D0's share of the pages; the rest is cut evenly")
    shares: tuple[float, ...] | None = Field(None, description="Every session's share, in place of the above")
    validation_share: float = Field(0.1, ge=0, lt=1, description="The share of R0 that is held out")
    train_share: float = Field(0, ge=0, lt=1, description="The share of the test queries that become train queries")

    def session_ends(self, pages: int) -> list[int]:
        """How many pages have arrived by the end of each session."""
        # Fractions, because 0.6 + 0.1 + 0.1 is below 0.8 in floating point and would move a page.
        if self.shares is not None:
            shares = [Fraction(str(share)) for share in self.shares]
            if not shares or min(shares) <= 0:
                raise UserError("split.shares needs a positive number for each session, such as [6,1,1,1,1].")
        else:
            base, later = Fraction(str(self.base_share)), self.sessions - 1
            shares = [base, *((1 - base) / later for _ in range(later))]
        ends = [int(pages * share / sum(shares)) for share in accumulate(shares)]
        if len({0, *ends}) <= len(ends):
            raise UserError(
                f"{pages} pages are too few for {len(ends)} sessions: one would be empty. Lower split.sessions."
            )
        return ends


def _hashes(prefix: str, names: Iterable[str]) -> np.ndarray:
    return np.fromiter((hashlib.sha256(f"{prefix}:{name}".encode()).digest() for name in names), "S32")


def arrival_order(page_ids: Iterable[str], seed: int) -> np.ndarray:
    """The rows of the pages, ordered by the SHA-256 of `<seed>:<page id>`."""
    return np.argsort(_hashes(str(seed), page_ids), kind="stable")


def given_order(random_order: np.ndarray, arrivals: np.ndarray, ends: list[int]) -> tuple[np.ndarray, list[int]]:
    """The rows by their arrivals, cut at `ends` or just after, so that pages of one date stay together."""
    times = np.sort(arrivals)
    ends = np.searchsorted(times, times[np.array(ends) - 1], side="right").tolist()
    if len(set(ends)) < len(ends):
        raise UserError(
            f"Too many pages share a date to cut them into {len(ends)} sessions. Lower split.sessions, or make each "
            "date a session: harness data prepare --sessions column --column session=NAME."
        )
    sessions = np.searchsorted(times[np.array(ends) - 1], arrivals[random_order])
    return random_order[np.argsort(sessions, kind="stable")], ends


def turned_to_training(query_names: Iterable[str], settings: SplitSettings) -> np.ndarray:
    """Which of a data set's test queries `train_share` takes. A smaller share is part of a larger one."""
    places = np.argsort(np.argsort(_hashes(f"{settings.seed}:train", query_names), kind="stable"))
    return places < round(settings.train_share * len(places))


def held_out(query_names: Iterable[str], settings: SplitSettings) -> np.ndarray:
    """Whether each query falls in the validation slice."""
    leading = _hashes(f"{settings.seed}:validation", query_names).view(">u8")[::4]
    return leading / 2.0**64 < settings.validation_share
