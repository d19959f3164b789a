"""What the commands that change the record share: asking first, and judging it again after."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from damwatch.cli.options import opened
from damwatch.records import UserError
from damwatch.report import words
from damwatch.store import Store

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.desk.mending import Mender, Outcome
    from damwatch.desk.questions import Question

MAX_LISTED = 10  # alarms


def amend(
    config: Path,
    yes: bool,
    act: Callable[["Mender"], "Outcome"],
    declined: Callable[["Mender"], None] = lambda mender: None,
) -> None:
    """Make a change, once what is questioned about it is confirmed; then judge the record anew."""
    from damwatch.desk.mending import Mender, allow
    from damwatch.desk.questions import Unconfirmed
    from damwatch.judging import would_end

    at_terminal = bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()

    def review(questions: list["Question"]) -> None:
        if not yes and (at_terminal or any(question.blocking for question in questions)):
            raise Unconfirmed(questions)
        print(*(question.text for question in questions), sep="\n", flush=True)

    with opened(config) as (settings, desk):
        mender = Mender(settings, desk.store, desk.who, desk.now, would_end, review)
        try:
            outcome = act(mender)
        except Unconfirmed as refusal:  # asked outside the transaction, which holds up the daemon
            if not at_terminal:
                raise UserError(
                    f"{refusal} Nothing was changed; if it is right, add --yes."
                ) from None
            print(*(question.text for question in refusal.questions), sep="\n")
            if not typer.confirm("Go on?"):
                declined(mender)
                raise UserError("nothing was changed") from None
            mender.review = allow
            outcome = act(mender)
        print(*outcome.sentences, sep="\n", flush=True)
        _judge(settings, desk.store)


def _judge(settings: "Settings", store: Store) -> None:
    from damwatch.judging import catch_up

    before = {(alarm.id, alarm.pages) for alarm in store.alarms(open_only=True)}
    if not catch_up(settings):
        print("The running daemon will judge the record again.")
        return
    raised = [a for a in store.alarms(open_only=True) if (a.id, a.pages) not in before]
    for alarm in sorted(raised, key=lambda alarm: alarm.severity)[:MAX_LISTED]:
        print(f"{alarm.severity.upper()} {alarm.kind} alarm {alarm.id}: {alarm.message}.")
    if raised:
        print(
            f"{words.counted(len(raised), 'alarm')} raised. Nobody is paged until the daemon runs."
        )
