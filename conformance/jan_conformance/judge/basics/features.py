"""A basic for each feature that the docs promise, so that a build without it fails one rule and blocks the others."""

from __future__ import annotations

from jan_conformance.harness.lab import Lab
from jan_conformance.harness.outcomes import Mismatch
from jan_conformance.judge.basics.registry import basic
from jan_conformance.spec.features import FEATURES, Feature


def basic_name(feature: Feature) -> str:
    return f"feature {feature.name}"


def _register(feature: Feature, rule: str) -> None:
    @basic(basic_name(feature), rule, partial=True)
    async def story(lab: Lab) -> None:
        if lab.lacks(feature.name):
            raise Mismatch(f"the feature {feature.name}", f"a build without {feature.sign}")


for _feature in FEATURES.values():
    if _feature.rule:
        _register(_feature, _feature.rule)
