"""The report that `tap` and `check` both write."""

from __future__ import annotations

import argparse
import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from jan_conformance import text
from jan_conformance.cli.shared import GATES, use_color
from jan_conformance.clients.recorded import check_files
from jan_conformance.monitor.sightings import Sightings
from jan_conformance.report import output
from jan_conformance.report.baseline import Baseline, load
from jan_conformance.report.build import build
from jan_conformance.report.formats import terminal
from jan_conformance.report.stopwatch import Stopwatch
from jan_conformance.results import ReportKind, Target
from jan_conformance.spec.catalogue import Catalogue, catalogue, client_catalogue


class Judgement:
    """Made before anything runs, so that a bad baseline is refused first."""

    def __init__(self, args: argparse.Namespace, kind: ReportKind) -> None:
        self._args, self._kind = args, kind
        self._stopwatch = Stopwatch()
        self._catalogue = Catalogue((*catalogue(), *client_catalogue()))
        self._baseline = load(args.baseline, self._catalogue) if args.baseline else Baseline()

    def report(self, files: Sequence[Path], named: Sequence[Path], target: Target, screen: TextIO) -> int:
        """Check `files`, write and print the report, and give the exit status. `named` is how to find them again."""
        checked, args = check_files(files), self._args
        if checked.versions and all(version.endswith("-reference") for version in checked.versions):
            target = dataclasses.replace(target, kind="reference")
        options = ["--gate", args.gate] if args.gate != GATES[0] else []
        listed = Sightings.in_schemas(checked.schemas)
        run = dataclasses.replace(
            self._stopwatch.stop(),
            rerun=shlex.join(["jan-conformance", "check", *map(str, named), *options]),
            kind=self._kind,
            monitored_rules=[rule.id for rule in self._catalogue],
            new_in_build=listed.new,
        )
        report = build(
            catalogue=self._catalogue,
            run=run,
            target=dataclasses.replace(target, version=", ".join(checked.versions)),
            schemas={"rpc": checked.schemas.rpc, "stream_json": checked.schemas.stream_json},
            cases=checked.cases,
            gate=args.gate,
            baseline=self._baseline,
            strict_baseline=args.strict_baseline,
        )
        output.write(report, args.out)
        if checked.unfinished:
            names = text.some([text.line(str(path)) for path in checked.unfinished], 3)
            print(f"Checked as far as it goes, since it ends before its process does: {names}", file=screen)
        print(terminal.render(report, args.out, color=use_color(screen)), file=screen)
        return report.exit_status
