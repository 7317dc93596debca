"""Before any case: is this Jan, can it be kept away from the user's files, and what does it say about itself?"""

from __future__ import annotations

import contextlib
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jan_conformance import __version__
from jan_conformance.errors import NoVerdict
from jan_conformance.harness.configure import Configurer, set_command
from jan_conformance.harness.features import tools_and_status
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.process.child import Process, describe_end
from jan_conformance.process.stderr import SHOWN_LINES, excerpt
from jan_conformance.process.supervisor import Launcher, Supervisor, open_supervisor
from jan_conformance.provider import CHAT, Model
from jan_conformance.spec.features import Signs
from jan_conformance.spec.schemas import BinarySchemas, dig
from jan_conformance.text import line, lines
from jan_conformance.transcript.framing import decode

HELLO = {"protocolVersion": 1, "clientInfo": {"name": "jan-conformance", "version": __version__}}
_USAGE_ERROR = 2
_NO_SUCH_COMMAND = re.compile(r"(?i)(unrecognized|unknown|invalid|no such) (sub)?command")
_VERSION_LINE = re.compile(r"(?im)^jan\S*(?: [a-z]+)? +v?(\d.{0,99})")
_UPDATE_OFFER = re.compile(r"(?i)available|update|upgrade|newer|latest|released|->")
_MISSING_LIBRARY = re.compile(
    r"(\S+): cannot open shared object file|Error loading shared library ([^\s:]+)|Library not loaded: '?([^\s']+)"
    r"|version `((?:GLIBC|GLIBCXX|OPENSSL)_[\d.]+)' not found"
)
_LINUX_NEEDS = "Jan's Linux builds need glibc, OpenSSL 3 (libssl.so.3 and libcrypto.so.3) and libgcc_s."
_BARE_ENVIRONMENT = "If that command works in your shell, pass the variables that it needs with --env."
_OPT_IN = "On a disposable account, such as a CI runner's, pass --disposable-account to go on."


@dataclass(frozen=True)
class Facts:
    """What the preflight learned."""

    version: str
    config_file: str | None = None
    """Relative to a sandbox's root; None if it lies outside."""
    rpc_schema: Any = None
    stream_json_schema: Any = None
    protocol_version: int | None = None
    server_version: str | None = None
    hello: Any = None
    offered_tools: list[dict[str, Any]] | None = None
    status: Any = None
    needs_wrapper: bool = False
    """It can be tested only under `--wrap`, so the suite's own commands start there too."""

    def signs(self, schemas: BinarySchemas) -> Signs:
        return Signs(schemas, self.hello, self.offered_tools, self.status)


def _refusal(cause: str, process: Process, advice: str) -> NoVerdict:
    stderr = "\n".join(f"  | {each}" for each in lines(excerpt(process.stderr), SHOWN_LINES))
    return NoVerdict("\n".join(filter(None, (cause, stderr and f"Its stderr:\n{stderr}", advice))))


def _text(process: Process) -> str:
    return process.stdout[:4096].decode("utf-8", "replace").strip()


def _succeeded(process: Process) -> bool:
    return process.finished and process.status == 0 and not process.killed


def _document(process: Process) -> Any:
    kind, value = decode(bytes(process.stdout))
    return value if kind == "frame" and _succeeded(process) else None


def own_version(printed: str) -> str | None:
    """The version that `--version` gives as the binary's own, and not one that it offers as an update."""
    found = [(bool(_UPDATE_OFFER.search(each[0])), each[1].split()) for each in _VERSION_LINE.finditer(printed)]
    if not found:
        return None
    is_offer, words = min(reversed(found), key=lambda each: (each[0], len(each[1])))
    return words[0] if is_offer else " ".join(words)


def _unknown_command(process: Process) -> bool:
    return process.status == _USAGE_ERROR or bool(process.status and _NO_SUCH_COMMAND.search(process.stderr))


class _Preflight:
    def __init__(self, supervisor: Supervisor, name: str, timeout: float, disposable: bool) -> None:
        self._supervisor, self._name, self._timeout, self._disposable = supervisor, name, timeout, disposable

    def _start(self, *args: str) -> Process:
        process = self._supervisor.launch(*args, framed=False)
        process.close_stdin()
        return process

    async def facts(self) -> Facts:
        version = await self._version()
        rpc_schema, schema = self._start("cli", "agent", "rpc-schema"), self._start("cli", "agent", "schema")
        config_file = await self._config_file(version)
        rpc = self._supervisor.launch("cli", "agent", "rpc", framed=True)
        rpc.send({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
        if config_file:
            await self._check_providers()
        await self._supervisor.wait(lambda: _hello(rpc) or rpc.finished, self._timeout)
        if rpc.finished and not _hello(rpc) and _unknown_command(rpc):
            raise self._without("cli agent rpc", version, rpc)
        await self._supervisor.wait(lambda: rpc_schema.finished and schema.finished, self._timeout)
        protocol, server = dig(_hello(rpc), "result", "protocolVersion"), dig(_hello(rpc), "result", "serverInfo")
        shown: tuple[Any, Any] = None, None
        if (hello := dig(_hello(rpc), "result")) is not None:
            with contextlib.suppress(Mismatch):
                shown = await tools_and_status(self._supervisor, Configurer(config_file), HELLO, self._timeout)
        return Facts(
            version,
            config_file,
            _document(rpc_schema),
            _document(schema),
            protocol if type(protocol) is int else None,
            server["version"][:100] if isinstance(dig(server, "version"), str) else None,
            hello,
            *shown,
        )

    def _without(self, command: str, version: str, process: Process) -> NoVerdict:
        cause = f"{self._name} is Jan {line(version)} without the `{command}` command: it {describe_end(process)}."
        return _refusal(cause, process, "Test a build of Jan Agent that has `jan cli agent rpc` and `jan config`.")

    async def _version(self) -> str:
        advice = "Point --binary at the `jan` command of Jan Agent, not at the desktop app or an archive."
        try:
            process = await self._supervisor.run("--version", seconds=self._timeout)
        except FileNotFoundError:
            cause = f"{self._name} cannot be run: the loader or interpreter that it names is not on this machine."
            raise NoVerdict(f"{cause}\n{_LINUX_NEEDS}") from None
        except OSError as error:
            cause = f"{self._name} cannot be run: {error.strerror}."
            raise NoVerdict(
                f"{cause}\nCheck that it is a build for this platform, or a script with a #! line."
            ) from None
        if process.status and (missing := _MISSING_LIBRARY.search(process.stderr)):
            library = next(filter(None, missing.groups()))
            raise _refusal(f"{self._name} needs {line(library, 200)}, which this machine lacks.", process, _LINUX_NEEDS)
        if not _succeeded(process):
            raise _refusal(
                f"`{self._name} --version` {describe_end(process)}.", process, f"{advice}\n{_BARE_ENVIRONMENT}"
            )
        if version := own_version(_text(process)):
            return version
        cause = f"{self._name} is not Jan: `--version` printed {_text(process)[:100]!a}, not 'jan <version>'."
        raise _refusal(cause, process, advice)

    async def _config_file(self, version: str) -> str | None:
        process = await self._supervisor.run("config", "path", seconds=self._timeout)
        if _unknown_command(process):
            raise self._without("config path", version, process)
        printed = _text(process).rpartition("\n")[2] if _succeeded(process) else ""
        root = self._supervisor.sandbox.root
        if printed.isprintable() and Path(printed).is_absolute() and Path(printed).resolve().is_relative_to(root):
            return str(Path(printed).resolve().relative_to(root))
        if self._disposable:
            return None
        found = (
            describe_end(process)
            if not _succeeded(process)
            else f"printed {printed[:200]!a}, not a path in the sandbox"
        )
        cause = f"`{self._name} config path` {found}, so `config set` might edit your real configuration."
        raise _refusal(cause, process, _OPT_IN)

    async def _check_providers(self) -> None:
        url = Model(self._supervisor.transcript, self._supervisor.tasks).listen(CHAT)
        process = await self._supervisor.run(*set_command(CHAT, url), seconds=self._timeout)
        if not _succeeded(process):
            cause = f"`{self._name} config set` {describe_end(process)}."
            raise _refusal(cause, process, "The suite needs that command to give the binary its scripted model.")
        if self._disposable:
            return
        process = await self._supervisor.run("cli", "models", "list", seconds=self._timeout)
        listed = _document(process)
        names = [dig(entry, "provider") for entry in listed] if isinstance(listed, list) else [None]
        if foreign := sorted({name for name in names if isinstance(name, str)} - {CHAT.id}):
            cause = f"{self._name} sees providers from outside the sandbox ({line(', '.join(foreign), 200)})."
            raise _refusal(cause, process, f"It might use their keys. {_OPT_IN}")
        if not all(name == CHAT.id for name in names):
            printed = f"printed {_text(process)[:100]!a}, not a list of models with their providers"
            found = printed if _succeeded(process) else describe_end(process)
            cause = f"`{self._name} cli models list` {found}, so it may see providers of yours and use their keys."
            raise _refusal(cause, process, f"Raise --timeout. {_OPT_IN}" if process.killed else _OPT_IN)


def _hello(rpc: Process) -> Any:
    """The response to `initialize`, if it is among the first things that the binary wrote."""
    frames = (entry.value for entry in rpc.entries[:50] if entry.sender == "binary")
    return next((frame for frame in frames if dig(frame, "result") or dig(frame, "error")), None)


async def preflight(launcher: Launcher, name: str, *, timeout: float, disposable: bool) -> Facts:
    """Raises `NoVerdict` for a binary that cannot be tested. A Jan with a broken handshake or schema can be.

    A debugger's server waits for its user at every start, so a wrapper gets one launch here if that is enough.
    """

    async def examine(how: Launcher) -> Facts:
        async with open_supervisor(how) as supervisor:
            return await _Preflight(supervisor, name, timeout, disposable).facts()

    if not launcher.wrapper:
        return await examine(launcher)
    try:
        facts = await examine(replace(launcher, wrapper=()))
    except NoVerdict:
        return replace(await examine(always_wrapped(launcher)), needs_wrapper=True)
    await _check_wrapper(launcher, timeout)
    return facts


def always_wrapped(launcher: Launcher) -> Launcher:
    return replace(launcher, argv=(*launcher.wrapper, *launcher.argv), wrapper=())


async def _check_wrapper(launcher: Launcher, timeout: float) -> None:
    """A wrapper that fails, adds to stdout or moves the home folder would be taken for a fault of the binary's."""
    what = f"Under --wrap `{shlex.join(launcher.wrapper)}`, the binary's `config path`"
    async with open_supervisor(launcher) as supervisor:
        plain = await supervisor.run("config", "path", seconds=timeout)
        try:
            wrapped = supervisor.launch("config", "path", framed=False)
        except OSError as error:
            raise NoVerdict(f"{what} cannot be run: {error.strerror}.") from None
        wrapped.close_stdin()
        await supervisor.stop(wrapped, timeout)
    if wrapped.killed or wrapped.status != plain.status:
        advice = "Raise --timeout." if wrapped.killed else "The wrapper starts in a sandbox, with a bare environment."
        raise _refusal(f"{what} {describe_end(wrapped)}.", wrapped, advice)
    if wrapped.stdout != plain.stdout:
        cause = f"{what} printed {_text(wrapped)[:200]!a}, and not {_text(plain)[:200]!a}."
        raise _refusal(cause, wrapped, "A wrapper must leave stdout and HOME alone: send its own output to stderr.")
