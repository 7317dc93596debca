"""From the value of `--release` to one archive and its digest."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from jan_conformance.errors import NoVerdict
from jan_conformance.release import PIN
from jan_conformance.release.download import MIB, chunks
from jan_conformance.results import Release
from jan_conformance.spec.schemas import dig
from jan_conformance.text import line, some

LATEST = "https://delta.jan.ai/agent-nightly/manifest.json"
_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}
_VERSION = re.compile(r"[0-9A-Za-z][0-9A-Za-z._+-]{0,99}")
_DIGEST = re.compile(r"[0-9a-fA-F]{64}")
_WEB = ("http", "https")


def platform_key() -> str:
    """This machine, as a manifest names it."""
    system, processor = platform.system().lower(), platform.machine().lower()
    return "darwin-universal" if system == "darwin" else f"{system}-{_PROCESSORS.get(processor, processor)}"


def resolve(option: str, timeout: float) -> Release:
    """`option` is `latest`, a manifest's URL or file, or what `pinned` gives."""
    source = option.strip()
    if source == "latest":
        source = os.environ.get("JAN_AGENT_MANIFEST") or LATEST
    if PIN in source:
        archive, _, pin = source.rpartition("#")
        fields = dict(parse_qsl(pin))
        return Release(
            _version(fields.get("version", "unknown"), "--release"),
            _digest(fields.get("sha256"), "--release"),
            _url(archive),
        )
    url = _url(source)
    data, document = _read(url, timeout)
    if isinstance(inner := dig(document, "runtime", "manifestUrl"), str):
        # The ADK's manifest, which names a copy of the runtime's.
        expected, url = _digest(dig(document, "runtime", "sha256"), source), _linked(url, inner)
        data, document = _read(url, timeout)
        check_digest(url, hashlib.sha256(data).hexdigest(), expected)
    entry = _entry(document, source)
    return Release(
        _version(document.get("version"), source),
        _digest(entry.get("sha256"), source),
        _linked(url, entry["url"]),
        manifest=source,
        manifest_text=data.decode(json.detect_encoding(data), "replace"),
    )


def check_digest(url: str, got: str, expected: str) -> None:
    if got != expected:
        raise NoVerdict(
            f"Wrong digest: {line(url, 300)} has the SHA-256 {got}, and should have {expected}.\n"
            "It was damaged or has been published again. Nothing of it was kept."
        )


def _url(source: str) -> str:
    if "://" in source:
        return _checked(source, (*_WEB, "file"))
    path = Path(os.path.expanduser(source))
    if not (source and os.path.exists(path)):
        raise NoVerdict(f"--release takes latest, or a manifest's URL or file. There is no file {line(source)!r}.")
    return path.absolute().as_uri()


def _linked(base: str, link: str) -> str:
    """A manifest from the network cannot name a file of this machine."""
    return _checked(link.strip(), _WEB if urlsplit(base).scheme in _WEB else (*_WEB, "file"), base)


def _checked(link: str, schemes: tuple[str, ...], base: str = "") -> str:
    try:
        parts = urlsplit(urljoin(base, link))
    except ValueError as error:
        raise NoVerdict(f"{line(link, 300)} is not a URL: {line(str(error))}.") from None
    if "@" in parts.netloc:
        raise NoVerdict("--release takes no URL with a user name or password, since the report would show it.")
    if parts.scheme not in schemes or (parts.scheme == "file" and parts.netloc):
        raise NoVerdict(f"Cannot get {line(link, 300)}: only {', '.join(schemes)} URLs are read here.")
    return parts._replace(fragment="").geturl()


def _read(url: str, timeout: float) -> tuple[bytes, Any]:
    if urlsplit(url).path.endswith((".tar.gz", ".zip")):
        raise NoVerdict(f"{line(url, 300)} is an archive, not a manifest. Add its digest: URL{PIN}DIGEST")
    data = b"".join(chunks(url, "manifest", MIB, timeout))
    try:
        return data, json.loads(data)
    except (ValueError, RecursionError) as error:
        raise NoVerdict(f"The manifest {line(url, 300)} is not JSON: {line(str(error))}.") from None


def _entry(document: Any, source: str) -> dict[str, Any]:
    platforms, key = dig(document, "platforms"), platform_key()
    if not isinstance(platforms, dict):
        raise NoVerdict(f"{source} is not a manifest of Jan's: it has no `platforms` object.")
    if key not in platforms:
        raise NoVerdict(f"{source} has no entry for this platform, {key}. It has: {some([*platforms], 8) or 'none'}.")
    if not isinstance(dig(platforms, key, "url"), str):
        raise NoVerdict(f"{source} gives no `url` for {key}.")
    return dict(platforms[key])


def _version(value: Any, source: str) -> str:
    if isinstance(value, str) and _VERSION.fullmatch(value.strip()):
        return value.strip()
    raise NoVerdict(f"{source} gives no usable `version`, such as 0.8.4-97, but {line(repr(value), 100)}.")


def _digest(value: Any, source: str) -> str:
    if isinstance(value, str) and _DIGEST.fullmatch(value.strip()):
        return value.strip().lower()
    raise NoVerdict(f"{source} gives no `sha256` digest of 64 hex digits, but {line(repr(value), 100)}.")
