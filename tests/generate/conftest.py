import sys
from pathlib import Path

import anyio
import pytest

import jan_conformance
from jan_conformance.harness.configure import Configurer
from jan_conformance.harness.deadlines import Deadlines
from jan_conformance.harness.preflight import preflight
from jan_conformance.harness.worker_state import WorkerState
from jan_conformance.process.sandbox import make_scratch, remove
from jan_conformance.process.supervisor import Launcher
from jan_conformance.spec.schemas import BinarySchemas

REFERENCE = Path(jan_conformance.__file__).parent / "reference" / "__main__.py"


@pytest.fixture(scope="module")
def new_worker():
    scratch = make_scratch()
    launcher = Launcher((sys.executable, "-I", "-S", str(REFERENCE)), {}, scratch)
    facts = anyio.run(lambda: preflight(launcher, "reference", timeout=60, disposable=False))
    schemas, configurer = BinarySchemas(facts.rpc_schema, facts.stream_json_schema), Configurer(facts.config_file)
    yield lambda timeout=60: WorkerState(launcher, schemas, Deadlines(timeout), configurer)
    remove(scratch)
