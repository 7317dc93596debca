"""The public Python names and fixtures, as a user's own cases use them."""

import shutil

from released_tools import FILES, output_of, report_in, statuses, suite, write_jan

from jan_conformance import api

NAMES = """
ACCEPTED BUSY CHAT GEMINI INVALID_PARAMS INVALID_REQUEST INVALID_TOOLS MESSAGES METHOD_NOT_FOUND NOT_INITIALIZED
NOT_PENDING PARSE_ERROR PLAIN_INVALID_PARAMS RESPONSES SECOND TURN_ACTIVE Call Child Explorer Hold Image Json Lab
Line Mismatch Model NotSeen Output Prompt Provider Refusal Reply Request Requirement Rpc Run RunCall RunPrompt
Schema Session Step ToolRequest Turn call cut dispatch finish hold holds http_error image interleaved raw_call
reader reasoning requirement split_text stream_error text_part tool usage user user_parts
"""


def write_cases(folder, *names):
    write_jan(folder)
    (folder / "jan_cases").mkdir()
    for name in names:
        shutil.copy(FILES / f"{name}.txt", folder / "jan_cases" / name)


def test_every_public_name_remains():
    assert set(NAMES.split()) <= {name for name in api.__all__ if hasattr(api, name)}


def test_the_example_of_the_manual_runs_as_printed(tmp_path):
    write_cases(tmp_path, "test_robot.py")
    output_of(tmp_path, "pytest", "jan_cases", "--jan-binary", "./jan")
    report = report_in(tmp_path / "reports/latest")
    assert (statuses(report)["ROBOT-001"], statuses(report)["RPC-CALL-001"]) == ("pass", "pass")
    assert (report["verdict"], report["gate"]["passed"]) == ("incomplete", True)


def test_the_fixtures_offer_what_the_manual_shows(tmp_path):
    write_cases(tmp_path, "test_robot.py", "test_vocabulary.py")
    selection = "test_robot.py or test_vocabulary.py"
    suite(tmp_path, "run", "--binary", "./jan", "--timeout", "60", "-n", "0", "--", "jan_cases", "-k", selection)
    rules = {rule["id"]: rule for rule in report_in(tmp_path / "reports/latest")["requirements"]}
    for name in ("ROBOT-001", "RPC-CALL-001", "MINE-001", "MINE-002", "MINE-003", "MINE-004", "MINE-005"):
        assert rules[name]["status"] == "pass", rules[name]
    assert (rules["MINE-006"]["status"], rules["MINE-006"]["cause"]) == ("untested", "not-seen")
