"""Conformance suite for the wire protocol of Jan Agent. The public names are in `jan_conformance.api`."""

__version__ = "0.2.0"
