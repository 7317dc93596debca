"""The file of `--tools`."""

import json

import pytest

from jan_conformance.errors import BadInput
from jan_conformance.generate.own_tools.declarations import check_against_build, parse

TOOLS = [{"name": "caméra", "capability": "read", "parameters": {"type": "object"}}, {"name": "arm.move"}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    "document", [TOOLS, {"cwd": "/x", "tools": TOOLS}, {"method": "session/start", "params": {"tools": TOOLS}}]
)
def test_each_form_gives_the_same_tools_however_it_was_saved(document, encoding):
    text = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", " \r\n") + "\r\n\r\n"

    assert parse(text.encode(encoding), "t.json") == TOOLS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.json is not JSON"),
        ('[{"name": "a"} {"name": "b"}]', "line 1 column 16"),
        ('{"name": "a"}', "must hold an array of tools"),
        ("[]", "declares no tool"),
        ('[{"name": "a"}, {"name": "read"}]', "tools[1], 'read': reserved name"),
        ('[{"name": " web_search"}]', "' web_search': reserved name"),
        ('[{"name": "a"}, {"name": "a"}]', "tools[1], 'a': duplicate name"),
        ('[{"name": "a", "inputSchema": {}}]', "'a': unknown key 'inputSchema' (a tool has only name, description"),
        ('[{"type": "function", "function": {"name": "a"}}]', "'a': unknown key 'function'"),
        ('[{"name": "a", "capability": "write"}]', "'a': unknown capability (it must be read or actuator"),
        ('[{"name": "a", "parameters": true}]', "'a': parameters is boolean"),
        ('[{"name": "a", "description": null}]', "'a': description is null"),
        ('[{"name": "a\\u001b[2J"}]', "'a\\x1b[2J': control character"),
        ('[{"name": " "}]', "blank name"),
        ('["a"]', "tools[0]: declaration is string"),
        ('[{"name": "a", "name": "b"}]', "the key 'name' is there twice"),
        ('[{"name": "a", "description": "\\ud800"}]', "'a': it holds half of a surrogate pair"),
        ('[{"name": "a", "parameters": {"maximum": 1e999}}]', "'a': it holds NaN or an infinite number"),
        ('[{"name": "a", "parameters": {"a": %s}}]' % ("[" * 99 + "]" * 99), "'a': it is nested over 64"),
        (json.dumps([{"name": f"t{n}"} for n in range(129)]), "'t128': too many tools (Jan takes 128)"),
    ],
    ids=lambda value: value[:40],
)
def test_what_jan_must_refuse_is_named_with_the_reason(text, message):
    with pytest.raises(BadInput) as refusal:
        parse(text.encode(), "t.json")

    assert message in str(refusal.value)


def test_another_encoding_is_refused_and_not_guessed():
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        parse('[{"name": "caméra"}]'.encode("cp1252"), "t.json")


@pytest.mark.parametrize(("reserved", "free"), [("shell", "bash"), ("bash", "shell")])
def test_the_build_decides_which_name_its_shell_has(reserved, free):
    check_against_build([{"name": free}], "t.json", [reserved])
    with pytest.raises(BadInput, match=f"'{reserved}': reserved name"):
        check_against_build([{"name": reserved}], "t.json", [reserved])
