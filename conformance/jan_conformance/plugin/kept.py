"""The files of `--keep`, in the report's folder."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from jan_conformance import text
from jan_conformance.harness.keeper import NAME_PATTERN, RECORDING, SCRIPT, folder_name, has_failed
from jan_conformance.process.sandbox import remove
from jan_conformance.results import CaseResult
from jan_conformance.transcript import recording

FOLDER = "kept"
"""In the run's scratch folder while the cases run, and then in the report's."""
_LISTED = 5


def clear(out: Path) -> None:
    """Remove what an earlier run kept, and no recording that another command made."""
    for path in [*out.glob(f"{FOLDER}/*"), *out.glob(f"{recording.FOLDER}/*")]:
        if re.fullmatch(NAME_PATTERN, path.name.removesuffix(recording.SUFFIX)) and not path.is_symlink():
            if (path / SCRIPT).is_file():
                remove(path)
            elif recording.is_recording(path):
                path.unlink()


def publish(scratch: Path, out: Path, cases: Sequence[CaseResult]) -> list[str]:
    """Move what the workers have saved into the report's folder. Returns the lines that tell the user."""
    saved = [case for case in cases if (scratch / FOLDER / folder_name(case.id)).is_dir()]
    for name in (folder_name(case.id) for case in saved):
        for folder in (FOLDER, recording.FOLDER):
            (out / folder).mkdir(exist_ok=True)
        shutil.move(scratch / FOLDER / name / RECORDING, out / recording.FOLDER / f"{name}{recording.SUFFIX}")
        shutil.move(scratch / FOLDER / name, out / FOLDER / name)
    return [text.line(each, len(each)) for each in _account(out, saved)]


def _account(out: Path, saved: Sequence[CaseResult]) -> Iterator[str]:
    if not saved:
        yield "Kept no case."
        return
    yield (
        f"Kept {text.count(len(saved), 'case')}: recordings in {out / recording.FOLDER}, stderr and sandboxes in "
        f"{out / FOLDER}. To start the binary in a sandbox by hand:"
    )
    for case in sorted(saved, key=lambda case: not has_failed(case))[:_LISTED]:
        yield f"  sh {shlex.quote(str(out / FOLDER / folder_name(case.id) / SCRIPT))}"
    if len(saved) > _LISTED:
        yield f"  ... [{len(saved) - _LISTED:,} more]"
