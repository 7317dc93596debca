"""The options of a run. Each is `--NAME` to `jan-conformance run` and `--jan-NAME` to pytest."""

from __future__ import annotations

from typing import Any

DEFAULT_OUT = "reports/latest"

OPTIONS: dict[str, dict[str, Any]] = {
    "binary": {"metavar": "PATH", "help": "the jan to test (default: $JAN_BIN, then jan on PATH)"},
    "reference": {"action": "store_true", "help": "test the bundled reference runtime, which is not Jan"},
    "release": {
        "metavar": "latest|MANIFEST",
        "help": "download and test a published build: the newest nightly, or that of a manifest's URL or file",
    },
    "out": {"metavar": "DIR", "help": f"where to write the report (default: {DEFAULT_OUT})"},
    "label": {"metavar": "TEXT", "help": "a name for this build in reports"},
    "profile": {"choices": ("quick", "default", "deep"), "help": "how much to run (default: default)"},
    "seed": {"metavar": "N", "type": int, "help": "seed of the generated input (default: 0; fresh for deep)"},
    "gate": {
        "choices": ("documented", "tested", "observed"),
        "help": "the weakest level whose failures fail the run (default: documented)",
    },
    "baseline": {"metavar": "FILE", "help": "known failures, which do not fail the gate"},
    "strict-baseline": {"action": "store_true", "help": "fail on a baseline entry that is no longer needed"},
    "only": {
        "metavar": "ID_OR_GLOB",
        "action": "append",
        "help": "run only these requirements or cases, or those that @FILE lists; may be repeated",
    },
    "failed": {"metavar": "REPORT", "help": "run only what failed in that report"},
    "tools": {"metavar": "FILE", "help": "also test your own host tools: a --host-tools file, or session/start params"},
    "cases": {"metavar": "DIR", "action": "append", "help": "also run your own cases in that folder; may be repeated"},
    "shard": {"metavar": "I/N", "help": "run the Ith of N parts of the selection, counting from 1"},
    "replay": {"metavar": "FILE", "help": "run one saved example of generated input again"},
    "fault": {"metavar": "NAME", "help": "break the reference runtime; `jan-conformance-reference faults` lists how"},
    "keep": {
        "choices": ("failed", "all"),
        "help": "keep the recording, stderr and sandbox of those cases in the report's folder",
    },
    "wrap": {"metavar": "COMMAND", "help": "start the binary under this command, such as 'valgrind -q'"},
    "timeout": {"metavar": "SECONDS", "type": float, "help": "how long any one wait may take (default: 10)"},
    "env": {
        "metavar": "NAME[=VALUE]",
        "action": "append",
        "help": "pass a variable to the binary, which otherwise sees none of yours; may be repeated",
    },
    "disposable-account": {
        "action": "store_true",
        "help": "go on even if the binary keeps its configuration outside the sandbox, and edit it there",
    },
}


def destination(name: str) -> str:
    return "jan_" + name.replace("-", "_")
