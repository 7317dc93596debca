"""Pointing a binary at the scripted model, through its own `config set`."""

from __future__ import annotations

import os
from collections.abc import Mapping

from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.process.child import describe_end
from jan_conformance.process.supervisor import Supervisor
from jan_conformance.provider import Provider


def set_command(provider: Provider, url: str) -> list[str]:
    # A provider without a key would send Jan to the user's keyring.
    command = ["config", "set", "--provider", provider.id, "--api-key", provider.key, "--base-url", url]
    for model in provider.models:
        command += ["--model", model]
    return [*command, "--api-type", provider.api_type] if provider.api_type else command


class Configurer:
    """Runs `config set` once for each sequence of providers. Later sandboxes get that file, with their own ports."""

    def __init__(self, config_file: str | None) -> None:
        self._config_file = config_file
        """Relative to the sandbox's root. None on a disposable account, where the file is the account's own."""
        self._templates: dict[tuple[Provider, ...], tuple[bytes, list[str]]] = {}

    async def add(self, supervisor: Supervisor, urls: Mapping[Provider, str], seconds: float) -> None:
        """Configure the last provider in `urls`; the others are configured already."""
        path = supervisor.sandbox.root / self._config_file if self._config_file else None
        if path and (template := self._templates.get(tuple(urls))):
            content, old_urls = template
            # Through placeholders, since a new port may be another provider's old one.
            for number, url in enumerate(old_urls):
                content = content.replace(url.encode(), b"\0%d\0" % number)
            for number, url in enumerate(urls.values()):
                content = content.replace(b"\0%d\0" % number, url.encode())
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
            return
        provider = list(urls)[-1]
        process = await supervisor.run(*set_command(provider, urls[provider]), seconds=seconds)
        if process.status != 0:
            raise Mismatch(f"`jan config set` to accept provider {provider.id}", f"it {describe_end(process)}")
        if path and path.is_file():
            content = path.read_bytes()
            if all(url.encode() in content for url in urls.values()):
                self._templates[tuple(urls)] = (content, list(urls.values()))

    async def undo(self, supervisor: Supervisor, urls: Mapping[Provider, str], seconds: float) -> None:
        """Take the suite's providers out of a file that outlives the sandbox."""
        for provider in () if self._config_file else urls:
            await supervisor.run("config", "unset", "--provider", provider.id, seconds=seconds)
