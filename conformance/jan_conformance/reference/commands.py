"""The short commands that read and edit configuration."""

from __future__ import annotations

from . import config, jsonio, tomlio
from .options import Options

CAPABILITIES = ["custom-headers", "user-agent", "session-header", "provider-overrides", "session-overrides"]


def config_path(options: Options) -> None:
    print(config.config_file())


def config_set(options: Options) -> None:
    name = options.require("provider")
    path = config.config_file()
    document = tomlio.read(path)
    config.providers_in(document)  # Refuses a file of the wrong shape before it is overwritten.
    entry = document.setdefault("providers", {}).setdefault(name, {})
    for flag in ("api-key", "base-url", "api-type"):
        if flag in options:
            entry[flag.replace("-", "_")] = options.get(flag)
    if entry.get("api_key") == "":
        del entry["api_key"]
    if "model" in options:
        entry["models"] = options.values["model"]
    config.write_file(path, tomlio.render(document).encode())
    print(f"Saved provider '{name}' in {path}")


def config_unset(options: Options) -> None:
    name = options.require("provider")
    path = config.config_file()
    document = tomlio.read(path)
    removed = config.field(document, "providers", {}).pop(name, None) is not None
    config.write_file(path, tomlio.render(document).encode())
    print(f"Removed provider '{name}'" if removed else f"There is no provider '{name}'")


def _describe(provider: config.Provider) -> dict[str, object]:
    return {
        "provider": provider.name,
        "base_url": provider.base_url,
        "api_type": provider.api_type,
        "has_api_key": bool(provider.key),
    }


def config_list(options: Options) -> None:
    providers = config.providers_in(tomlio.read(config.config_file())).values()
    print(jsonio.dumps({"providers": [{**_describe(provider), "models": provider.models} for provider in providers]}))


def models_list(options: Options) -> None:
    providers = config.Setup(options.get("project", ".")).providers.values()
    print(jsonio.dumps([{**_describe(provider), "id": model} for provider in providers for model in provider.models]))


def agent_status(options: Options) -> None:
    setup = config.Setup(options.get("project", "."))
    providers = [_describe(provider) for provider in setup.providers.values()]
    status = {"project": setup.project, "store": setup.store, "deny": setup.deny, "providers": providers}
    print(jsonio.dumps(jsonio.present(**status, capabilities=CAPABILITIES or None)))
