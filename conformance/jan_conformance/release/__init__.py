"""Getting a published build of Jan: the only part of the suite that uses the network."""

from urllib.parse import urlencode

from jan_conformance.results import Release

PIN = "#sha256="


def pinned(release: Release) -> str:
    """The value of `--release` that names these very bytes. A manifest is overwritten by the next build."""
    return f"{release.url}{PIN}{release.sha256}&{urlencode({'version': release.version})}"
