"""Faults in the headers, limits and overrides that shape a request to the provider."""

from __future__ import annotations

import os

from .. import config, headless, overrides, tomlio
from ..apis.chat import Chat
from ..apis.responses import Responses
from ..exchange import Exchange
from .registry import fault
from .seams import after, before, instead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Object
    from ..options import Options
    from ..turn import Turn


@fault("PROV-WIRE-010", after(Exchange, "headers"))
def session_header_shortened(headers: Object, exchange: Exchange) -> None:
    """Sends only the first 8 characters of the session's id in `X-Session-Id`."""
    headers["X-Session-Id"] = headers["X-Session-Id"][:8]


@fault("PROV-WIRE-010", after(Exchange, "headers"))
def user_agent_lacks_platform(headers: Object, exchange: Exchange) -> None:
    """Leaves the system and the architecture out of `User-Agent`."""
    headers["User-Agent"] = headers["User-Agent"].partition(" ")[0]


@fault("PROV-WIRE-011", instead(Exchange, "configured_headers"), also="PROV-WIRE-00[123] PROV-WIRE-010")
def configured_header_replaces_key(exchange: Exchange) -> Object:
    """Lets a provider's configured headers replace its own, `Authorization` included."""
    return exchange.provider.headers


@fault("PROV-WIRE-012", after(Responses, "rewrite"))
def responses_limit_dropped(sent: Object, *_: object) -> None:
    """Does not pass `max_tokens` on to the Responses API."""
    sent.pop("max_output_tokens", None)


@fault("PROV-WIRE-012", after(Chat, "rewrite"), also="PROV-REC-010")
def chat_limit_has_default(sent: Object, *_: object) -> None:
    """Caps a chat reply at 4,096 tokens when no limit is set."""
    sent.setdefault("max_tokens", 4096)


@fault("PROV-ROUTE-005", after(overrides, "apply"))
def override_saved_to_config(result: None, turn: Turn, options: Options) -> None:
    """Writes the URL of `--base-url` into `config.toml`."""
    if "base-url" in options:
        document = tomlio.read(config.config_file())
        entry = document.setdefault("providers", {}).setdefault(options.get("provider"), {})
        entry["base_url"] = options.get("base-url")
        config.write_file(config.config_file(), tomlio.render(document).encode())


@fault("PROV-ROUTE-005", before(overrides, "apply"))
def configured_key_sent_to_gateway(turn: Turn, options: Options) -> None:
    """Ignores `--api-key` beside `--base-url`, and so sends the configured key to the other server."""
    if "base-url" in options:
        options.values.pop("api-key", None)


@fault("PROV-ROUTE-006", after(overrides, "apply"))
def base_url_variable_needs_no_provider(result: None, turn: Turn, options: Options) -> None:
    """Redirects every provider to `JAN_BASE_URL` when `--provider` names none."""
    if "provider" not in options:
        for provider in turn.session.setup.providers.values():
            provider.base_url = os.environ.get("JAN_BASE_URL", provider.base_url)


@fault("PROV-ROUTE-006")
def lone_base_url_ignored() -> None:
    """Ignores `--base-url` without `--provider` instead of refusing it."""
    del headless.FLAG_NEEDS["base-url"]
