"""What holds for every scripted runtime: any model, any legal flag, and a pause before a turn's first event."""

from __future__ import annotations

import os
import sys

from .. import config, jsonio, pipes
from .. import main as command_line
from ..agent import Run
from ..faults.seams import after, before, instead
from ..options import Options
from . import conversation, endings, reading, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_MODEL = "stub-model"
_RPC, _RUN = ["cli", "agent", "rpc"], ["cli", "agent", "run"]
_FLAGS_WITHOUT_EFFECT = "sandbox no-sandbox allow-escalation worktree no-worktree"
_PROVIDER_FLAGS = ("provider", "api-key", "base-url", "max-budget-usd")
_PAUSE_S = 0.25


def _serve_every_model(url: str) -> None:
    provider = config.Provider("stub", {"base_url": url, "api_key": "test-key", "models": [_MODEL]})
    instead(config.Setup, "route")(lambda setup, model: (provider, model))
    instead(config.Setup, "default_model")(lambda setup: _MODEL)


def _take_every_flag() -> None:
    module, function, flags = command_line.COMMANDS["cli agent run"]
    command_line.COMMANDS["cli agent run"] = (module, function, f"{flags} {_FLAGS_WITHOUT_EFFECT}")

    def forget_provider(_: None, options: Options, *given: object) -> None:
        for flag in _PROVIDER_FLAGS:
            options.values.pop(flag, None)

    after(Options, "__init__")(forget_provider)


def _pause_before_each_turn() -> None:
    """A real model takes a while. Without this, a client that loses a very quick turn would fail everywhere."""

    def pause(run: Run) -> None:
        if run.id is None:
            run.turn.blocking(lambda: wire.pause(_PAUSE_S))

    before(Run, "conduct")(pause)


def _note_defect(kind: type[BaseException], error: BaseException | None, *_: object) -> None:
    wire.log("defect", f"{kind.__name__}: {error}".encode(errors="replace"))


def main(folder: str, arguments: list[str]) -> NoReturn:
    with open(os.path.join(folder, "settings.json"), "rb") as file:
        settings = jsonio.loads(file.read())
    os.environ.clear()
    os.environ.update(settings["env"])
    wire.start_log(folder, arguments)
    sys.excepthook = _note_defect
    sys.unraisablehook = lambda failure: _note_defect(failure.exc_type, failure.exc_value)
    _serve_every_model(settings["model_url"])
    if arguments[:3] == _RUN:
        _take_every_flag()
        arguments = ["--continue" if word == "-c" else word for word in arguments]
    if arguments[:3] in (_RPC, _RUN):
        wire.take_over_pipes(settings["driver_stdout"] if arguments[:3] == _RPC else None)
        # Jan would end the turn of a client that falls far behind. Here a busy machine must not.
        instead(pipes.Output, "full")(lambda output: False)
        _pause_before_each_turn()
        for name in settings["changes"]:
            next(vars(module)[name] for module in (reading, conversation, endings) if name in vars(module))()
    status = command_line.execute(arguments)
    sys.stdout.flush()
    if arguments[:3] == _RUN:
        # An answer that crossed the run's end should not meet a closed pipe by chance.
        wire.pause(_PAUSE_S)
    wire.end(status)
