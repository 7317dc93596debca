"""The keys, URLs and headers that flags and the environment give a provider for one run."""

from __future__ import annotations

import os
import sys

from . import Failure, config, jsonio, web

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .options import Options
    from .turn import Turn


def custom_headers() -> dict[str, str]:
    pairs = (line.partition(":") for line in os.environ.get("JAN_CUSTOM_HEADERS", "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}


def apply(turn: Turn, options: Options) -> None:
    """Only a key reaches a provider that `--provider` does not name."""
    providers = turn.session.setup.providers
    name = options.get("provider")
    key = options.get("api-key") or os.environ.get("JAN_API_KEY", "")
    if not name:
        for provider in providers.values():
            provider.key = key or provider.key
        return
    key = key or os.environ.get(f"{name.upper().replace('-', '_')}_API_KEY", "")
    url = options.get("base-url") or os.environ.get("JAN_BASE_URL", "")
    provider = providers.setdefault(name, config.Provider(name, {}))
    provider.key = key or provider.key
    provider.headers = {**provider.headers, **custom_headers()}
    if url:
        provider.base_url, provider.models = url, []
    if key or url:
        list_models(turn, provider)


def list_models(turn: Turn, provider: config.Provider) -> None:
    """What the endpoint lists replaces the configured models."""
    try:
        with web.Connection(turn, f"{provider.base_url}/models") as connection:
            connection.request("GET", {"Authorization": f"Bearer {provider.key}"})
            provider.models = [entry["id"] for entry in jsonio.loads(b"".join(connection.body()))["data"]]
    except (Failure, OSError, ValueError, KeyError, TypeError) as error:
        print(f"warning: cannot list the models of '{provider.name}': {error}", file=sys.stderr)
