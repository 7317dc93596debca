"""`report.json` and the output folder."""

import json
import os
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator
from report_samples import CALL, HOSTILE, REFERENCE, TURN, case, case_id, eventful, report, written

from jan_conformance.errors import BadInput
from jan_conformance.plugin import messages
from jan_conformance.report import document, output


def names(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_results_survive_json():
    sent = messages.Message(eventful(HOSTILE).cases, None)
    assert messages.loads(messages.Message, messages.dumps(sent)) == sent


def test_a_report_reads_back_as_it_was_written(tmp_path):
    result = eventful(HOSTILE)
    assert document.load(written(result, tmp_path)) == result


def test_the_schema_describes_every_field():
    def close(node):
        if isinstance(node, dict):
            if "type" in node and "properties" in node:
                node["additionalProperties"] = False
            for child in node.values():
                close(child)

    schema = json.loads(document.SCHEMA.read_text())
    Draft202012Validator.check_schema(schema)
    close(schema)
    assert list(Draft202012Validator(schema).iter_errors(json.loads(document.dumps(eventful(target=REFERENCE))))) == []


def test_any_schema_of_a_binary_is_stored_as_strict_json():
    deep = []
    for _ in range(5_000):
        deep = [deep]
    text = document.dumps(report(schemas={"rpc": deep, "stream_json": {"maximum": float("inf")}}))
    assert json.loads(text, parse_constant=pytest.fail)["schemas"]["stream_json"] == {"maximum": "inf"}
    assert "[cut: nested too deep]" in text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:900], "truncated or damaged"),
        (lambda text: "", "is empty"),
        (lambda text: "<html>", "is not JSON"),
        (lambda text: "[" * 100_000, "is not JSON"),
        (lambda text: "[1]", "not a jan-conformance report"),
        (lambda text: '{"format": 1, "tests": []}', "not a jan-conformance report"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.*upgrade"),
        (lambda text: text.replace('"checks": 1', '"checks": "1"'), r"at `\$.requirements\[1\].checks"),
        (lambda text: text.replace('"failed_in": ["', '"failed_in": ["x'), "disagree on the failures"),
        (lambda text: text.replace('"cases": ["', '"cases": ["x'), "not marked with it"),
        (lambda text: text.replace("2026-01-02T", "then"), "damaged report"),
    ],
)
def test_a_bad_report_gets_a_clear_error(tmp_path, damage, message):
    (tmp_path / "report.json").write_text(damage(document.dumps(eventful())))
    with pytest.raises(BadInput, match=message):
        document.load(tmp_path)


def test_a_missing_report_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"cannot read the report .*report\.json"):
        document.load(tmp_path)


def test_clear_removes_the_suites_files_and_no_others(tmp_path):
    written(eventful(), tmp_path)
    mine = {"notes.txt", "examples/mine.json", "allure-results/1234-result.json", "saved.json"}
    for name in mine:
        (tmp_path / name).write_bytes((tmp_path / "report.json").read_bytes())
    output.clear(tmp_path)
    assert names(tmp_path) == mine


def test_clear_spares_the_example_being_replayed(tmp_path):
    (example,) = (written(eventful("input"), tmp_path) / "examples").iterdir()
    output.clear(tmp_path, keep=example)
    assert json.loads(example.read_text()) == {"case": case_id(CALL), "input": ["input"]}
    assert len(names(tmp_path)) == 1


@pytest.mark.parametrize("name", ["report.md", "junit.xml", "examples", "allure-results"])
def test_a_foreign_file_in_the_way_stops_the_run_and_stays(tmp_path, name):
    (tmp_path / "report.json").write_text(document.dumps(report()))
    (tmp_path / name).write_text("mine")
    for attempt in (lambda: output.clear(tmp_path), lambda: output.write(report(), tmp_path)):
        with pytest.raises(BadInput, match=f"{name} is in the way"):
            attempt()
    assert names(tmp_path) == {name}
    assert (tmp_path / name).read_text() == "mine"


def test_an_unusable_folder_fails_early(tmp_path):
    (tmp_path / "file").touch()
    for out in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(BadInput, match="cannot write reports to"):
            output.clear(out)


def test_a_failed_write_leaves_no_partial_file(tmp_path, monkeypatch):
    before = (written(report(), tmp_path) / "report.json").read_text(), names(tmp_path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(BadInput, match="No space left"):
        output.write(report(case(TURN, "fail")), tmp_path)
    assert ((tmp_path / "report.json").read_text(), names(tmp_path)) == before


def test_heavy_libraries_load_only_when_used():
    modules = "jan_conformance.report.build, jan_conformance.report.output, jan_conformance.report.formats.terminal"
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    assert not {"jinja2", "jsonschema", "allure_commons", "tomlkit", "pytest", "anyio"} & set(loaded.split())
