"""Retrievers that misbehave, or that tell what they were given."""

import os
import signal
from typing import Annotated

from baselines.title_match import TitleMatch
from harness.settings import Scope, Settings
from methods.variants import CorpusBrainPlusPlus

CALLS = []


class SpySettings(Settings):
    base: Annotated[int, Scope.BASE] = 0
    later: Annotated[int, Scope.LATER] = 0
    search: Annotated[int, Scope.SEARCH] = 0
    undeclared: int = 0


class Spy(TitleMatch):
    settings_type = SpySettings

    def learn_base(self, session, labels):
        CALLS.append(("labels", labels))
        self.learn(session)

    def learn(self, session):
        CALLS.append(("learn", session))
        self.context.reporter.curve("loss", 1, 0.5)
        self.context.reporter.measure("hits@10 + more", session.index)
        if os.environ.get("SPY_FAILS_IN") == str(session.index):
            raise RuntimeError("as asked")
        super().learn(session)

    def search(self, queries, k):
        CALLS.append(("search", queries))
        return super().search(queries, k)


def kill_if_asked(point):
    if os.environ.get("KILL_AT") == point:
        os.kill(os.getpid(), signal.SIGKILL)


class Mortal(CorpusBrainPlusPlus):
    """Dies without warning at the point that KILL_AT names."""

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.session = None
        curve = context.reporter.curve

        def curve_then_die(name, step, value):
            curve(name, step, value)
            kill_if_asked(f"{self.session}:{name}:{step}")

        context.reporter.curve = curve_then_die

    def learn_base(self, session, labels):
        self.session = 0
        super().learn_base(session, labels)

    def learn(self, session):
        self.session = session.index
        super().learn(session)

    def search(self, queries, k):
        kill_if_asked(f"{self.session}:search")
        return super().search(queries, k)

    def save(self, folder):
        self.backbone.save(folder)
        kill_if_asked(f"{self.session}:save")
        super().save(folder)
