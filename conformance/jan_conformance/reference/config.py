"""The user's providers, a project's settings, and the routing of a model name to a provider."""

from __future__ import annotations

import os

from . import Failure, jsonio, tomlio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jsonio import Json, Object

HOOK_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PreCompact", "SessionEnd")


def home() -> str:
    return os.path.join(os.path.expanduser("~"), ".jan")


def write_file(path: str, data: bytes, mode: int = os.O_TRUNC) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | mode, 0o600), "wb") as file:
        file.write(data)


def ensure_file(path: str, template: bytes) -> str:
    if not os.path.lexists(path):
        write_file(path, template)
    return path


def config_file() -> str:
    return ensure_file(os.path.join(home(), "config.toml"), b"# Add a provider with `config set`.\n")


def project_store(project: str) -> str:
    digest = 0xCBF29CE484222325
    for byte in os.fsencode(project):
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return os.path.join(home(), "projects", f"{os.path.basename(project)}-{digest >> 32:08x}")


def field(table: Object, key: str, default: Json) -> Json:
    """A setting, which must have the type of its default. Arrays hold strings."""
    value = table.get(key, default)
    if type(value) is not type(default) or (isinstance(value, list) and not all(isinstance(v, str) for v in value)):
        raise Failure(f"the setting '{key}' has the wrong type")
    return value


class Provider:
    def __init__(self, name: str, entry: Object) -> None:
        self.name = name
        self.key: str = field(entry, "api_key", "")
        self.base_url: str = field(entry, "base_url", "")
        self.api_type: str | None = field(entry, "api_type", "") or None
        self.models: list[str] = field(entry, "models", [])
        self.headers: Object = field(entry, "headers", {})


def providers_in(config: Object) -> dict[str, Provider]:
    entries = field(config, "providers", {})
    return {name: Provider(name, field(entries, name, {})) for name in sorted(entries)}


class Setup:
    """What the configuration files say at one moment. A session keeps its own."""

    def __init__(self, project: str) -> None:
        self.project = os.path.realpath(project)
        self.store = project_store(self.project)
        config = tomlio.read(config_file())
        settings = self.read_settings()
        self.providers = providers_in(config)
        if own := field(settings, "provider", {}):
            name = field(own, "name", "")
            self.providers[name] = Provider(name, own)
        self.deny: list[str] = field(field(settings, "tools", {}), "deny", [])
        agent = field(settings, "agent", {})
        self.preferred: str = field(agent, "model", "") or field(config, "default_model", "")
        self.max_tokens: int = field(agent, "max_tokens", 0)
        self.max_parallel_subagents: int = max(1, field(agent, "max_parallel_subagents", 10))
        self.context_window: int = field(agent, "context_window", 128_000)
        self.compaction_ratio: float = min(max(field(agent, "compaction_ratio", 0.8), 0.1), 0.99)
        self.compaction_reserve: int = field(agent, "compaction_reserve_tokens", -1)
        self.token_ceiling: int = field(field(settings, "budget", {}), "max_tokens", self.context_window)
        # No hook is ever run.
        events = (field(hook, "event", "") for hook in settings.get("hooks", []))
        self.unknown_hook_events = [event for event in events if event not in HOOK_EVENTS]

    def compaction_threshold(self) -> int:
        if self.compaction_reserve >= 0:
            return max(0, self.context_window - self.compaction_reserve)
        return int(self.context_window * self.compaction_ratio)

    def read_settings(self) -> Object:
        ensure_file(os.path.join(self.store, "project.json"), jsonio.encode({"path": self.project}))
        return tomlio.read(ensure_file(os.path.join(self.store, "agent.toml"), b"[agent]\n"))

    def default_model(self) -> str:
        listed = (model for name in sorted(self.providers) for model in self.providers[name].models)
        if model := self.preferred or next(listed, ""):
            return model
        raise Failure("no model is configured: name one, or add a provider with `config set`")

    def route(self, model: str) -> tuple[Provider, str]:
        """The provider that serves a model, and the model's name on the wire."""
        reachable = {name: provider for name, provider in self.providers.items() if provider.base_url}
        if listing := [provider for provider in reachable.values() if model in provider.models]:
            return min(listing, key=lambda provider: (not provider.key, provider.name)), model
        prefix, slash, rest = model.partition("/")
        if slash and prefix in reachable:
            return reachable[prefix], rest
        if model in reachable:
            return reachable[model], model
        raise Failure(f"No upstream session found for model '{model}'")

    def denies(self, tool: str) -> bool:
        if not self.deny:
            return False
        from fnmatch import fnmatchcase

        return any(fnmatchcase(tool, pattern) for pattern in self.deny)
