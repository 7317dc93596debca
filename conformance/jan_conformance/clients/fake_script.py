"""The model's replies as a JSON file, for a fake Jan in tests that are not written in Python."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

from jan_conformance.clients.fake import FakeJan
from jan_conformance.errors import BadInput
from jan_conformance.monitor.base import brief
from jan_conformance.provider import Request, Step, call, reasoning, stream_error

_REPLY = 'an array of steps, or {"steps": [...], "when": TEXT, "times": N or null}'
_STEP = 'text, {"call": NAME, "args": {...}}, {"reasoning": TEXT} or {"error": TEXT}'


def queue_replies(path: Path, fake: FakeJan) -> None:
    try:
        replies = json.loads(path.read_bytes())
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not JSON: {error}") from None
    if not isinstance(replies, list):
        raise BadInput(f"{path}: expected an array of replies, got {brief(replies, 80)}")
    for number, reply in enumerate(replies, 1):
        try:
            _queue({"steps": reply} if isinstance(reply, list) else reply, fake)
        except ValueError as error:
            raise BadInput(f"{path}, reply {number}: {error}") from None


def _queue(reply: object, fake: FakeJan) -> None:
    match {"when": None, "times": 1, **reply} if isinstance(reply, dict) else None:
        case {"steps": list(steps), "when": str() | None as when, "times": int() | None as times, **rest} if not rest:
            fake.reply(*map(_step, steps), when=_user_said(when) if when else None, times=times)
        case _:
            raise ValueError(f"expected {_REPLY}, got {brief(reply, 80)}")


def _user_said(words: str) -> Callable[[Request], bool]:
    return lambda request: any(words in said for said in request.user_texts)


def _step(step: object) -> Step:
    match step:
        case str():
            return step
        case {"call": str(name), "args": dict(args), **rest} if not rest:
            return call(name, args)
        case {"call": str(name), **rest} if not rest:
            return call(name)
        case {"reasoning": str(said), **rest} if not rest:
            return reasoning(said)
        case {"error": str(message), **rest} if not rest:
            return stream_error(message)
    raise ValueError(f"expected {_STEP}, got {brief(step, 80)}")
