"""Every rule fails on a client that breaks it, and no trap catches a client that does not."""

import pytest
from client_tools import Trial, play

from jan_conformance.spec.catalogue import client_catalogue

HANG_S = 4

RPC_FAULTS = """
FRAMING-001     omits-jsonrpc                 plain_turn
FRAMING-001     nan-in-details                echo
FRAMING-002     sends-abort                   interrupt
FRAMING-003     pads-answers                  failing_handler
FRAMING-004     lone-surrogate                echo
READ-001        decodes-each-read             small_writes
READ-002        splits-at-separators          line_separators
READ-003        limits-lines                  long_line
READ-004        refuses-unknown-events        unknown_parts
READ-005        handlers-block-the-reader     output_while_handler_waits
READ-006        never-drains-stderr           stderr_flood
READ-007        decodes-by-locale             ascii_locale
READ-008        strict-stderr                 stderr_in_latin1
READ-009        matches-by-order              stray_result
HANDSHAKE-001   empty-version                 plain_turn
HANDSHAKE-002   does-not-wait-for-initialize  plain_turn
HANDSHAKE-003   omits-initialized             plain_turn
HANDSHAKE-004   takes-any-version             other_protocol_version
HANDSHAKE-005   ignores-refused-initialize    refused_handshake
HANDSHAKE-006   needs-limits                  no_content_limits
HANDSHAKE-007   waits-for-initialize-forever  silent_handshake
REQUEST-001     unknown-param                 plain_turn
REQUEST-002     record-as-input               plain_turn
REQUEST-003     bare-base64                   image
REQUEST-004     answers-without-id            echo
REQUEST-005     made-up-session               plain_turn
REQUEST-006     reserved-name                 plain_turn
REQUEST-007     ignores-refusals              busy_once
TURN-001        ends-at-done                  failed_save
TURN-002        drops-error-message           provider_failure
TURN-003        loses-a-quick-turn            whole_turn_in_one_read
TURN-004        stops-reading-at-interrupt    interrupt
TURN-005        changes-a-busy-session        echo
CALL-001        never-answers                 echo
CALL-002        looks-up-advertised-name      echo
CALL-003        answers-twice                 echo
CALL-004        never-flags-errors            failing_handler
CALL-005        ignores-unknown-tools         undeclared_tool
CALL-006        ignores-subagent-calls        calls_together
CALL-007        never-answers-again           refused_answer
CALL-008        drops-unshaped-results        missing_image
CALL-009        answers-withdrawn-calls       withdrawn_call
CALL-011        fails-on-not-pending          answer_crosses_cancellation
PERMISSION-001  ignores-prompts               prompts
PERMISSION-002  always-allows                 prompts
PERMISSION-003  ignores-wrapped-prompts       subagent_prompt
PROCESS-001     leaves-requests-waiting       exit_on_turn_start
PROCESS-002     completes-at-exit             exit_in_turn
PROCESS-003     crashes-on-closed-pipe        write_to_closed_stdin
PROCESS-004     drops-stderr                  exit_with_stderr
PROCESS-005     never-closes+never-exits      overload
PROCESS-006     closes-without-waiting        runtime_ignores_eof
PROCESS-007     waits-for-the-pipe            exit_leaving_a_child
PROCESS-008     retries-failed-turns          exit_in_turn
"""
STREAM_FAULTS = """
STREAM-001      tools-without-input           plain_turn
STREAM-002      sends-rpc                     abort
STREAM-003      no-content-for-errors         failing_handler
STREAM-004      wrong-image-type              image
STREAM-005      answers-twice                 echo
STREAM-006      never-answers                 echo
STREAM-007      refuses-unknown-records       unknown_parts
STREAM-008      needs-init-tools              minimal_init
STREAM-009      hangs-on-other-versions       other_protocol_version
STREAM-010      needs-init                    failed_setup
STREAM-011      completes-without-result      no_result
STREAM-012      ignores-wrapped-prompts       subagent_prompt
STREAM-013      ends-at-input-error           answer_crosses_cancellation
"""
MORE_RPC_FAULTS = """
FRAMING-001     no-line-ending                plain_turn
READ-001        drops-partial-lines           small_writes
READ-005        keeps-1000-events             token_flood
READ-006        reads-stderr-as-protocol      stderr_flood
READ-007        decodes-latin1                wide_characters
READ-009        null-id-settles-oldest        null_error_before_reply
HANDSHAKE-003   initialized-with-id           plain_turn
REQUEST-004     same-id-for-answers           calls_together
REQUEST-006     unknown-tool-key              plain_turn
TURN-001        always-completes              failed_save
TURN-001        gives-up-in-every-turn        plain_turn
TURN-001        hides-errors                  failed_save
TURN-001        needs-error-event             overload
TURN-001        trusts-exit-status            exit_status_after_turn
TURN-001        waits-for-done                overload
TURN-002        hides-errors                  provider_failure
TURN-004        interrupt-completes           interrupt
CALL-011        repeats-on-not-pending        answer_crosses_cancellation
PERMISSION-002  decides-twice                 prompts
PERMISSION-002  unknown-decision              prompts
PROCESS-005     no-close-after-errors         overload
PROCESS-006     never-kills                   runtime_ignores_eof
"""
MORE_STREAM_FAULTS = """
READ-001        decodes-each-read             small_writes
READ-002        splits-at-separators          line_separators
READ-003        limits-lines                  long_line
READ-006        never-drains-stderr           stderr_flood
STREAM-004      pads-lines                    failing_handler
STREAM-006      ignores-subagent-calls        calls_together
STREAM-010      ignores-is-error              failed_setup
STREAM-011      ignores-is-error              failed_run
STREAM-013      ends-at-cancellation          answer_crosses_cancellation
"""
RPC_TRAPS = """
1   stop-does-not-wait                        interrupt
2   stops-when-idle+retries-when-busy         busy_once
3   slow-answers                              failing_handler
4   leaves-images-to-jan                      refused_answer
5   one-call-at-a-time+slow-answers           calls_together
5   steers-first                              interrupt
6   other-spelling                            echo
7   kills-at-once                             provider_failure
7   prints-before-closing                     overload
8   extra-calls+reuses-answered-ids           prompts
8   host-only+scrubs-environment              subagent_prompt
9   leaves-images-to-jan                      missing_image
10  gives-up-on-null-id                       null_error_before_reply
11  inherits-stderr                           exit_with_stderr
13  drops-subagent-events                     calls_together
14  loses-a-quick-turn                        exit_status_after_turn
15  odd-names                                 echo
"""
STREAM_TRAPS = """
1   answers-again-when-refused                answer_crosses_cancellation
8   other-flags+text-from-result              echo
12  closes-stdin-at-once                      unknown_parts
12  reads-only                                line_separators
"""


def rows(rpc, stream):
    tables = {"rpc": rpc, "stream-json": stream}
    cells = ((transport, *line.split()) for transport, table in tables.items() for line in table.strip().splitlines())
    return [(key, Trial(transport, switches.replace("+", " "), name)) for transport, key, switches, name in cells]


FAULTS = rows(RPC_FAULTS, STREAM_FAULTS)
ALL_FAULTS = FAULTS + rows(MORE_RPC_FAULTS, MORE_STREAM_FAULTS)
TRAPS = rows(RPC_TRAPS, STREAM_TRAPS)


@pytest.fixture(scope="module")
def faulty():
    return play([trial for _, trial in FAULTS], HANG_S)


@pytest.fixture(scope="module")
def faulty_among_others():
    return play([trial for _, trial in ALL_FAULTS], HANG_S, with_its_needs=True)


@pytest.fixture(scope="module")
def legal():
    return play([trial for _, trial in TRAPS], 60)


def broken(result):
    return {(failure.requirement, failure.party) for failure in result.failures}


def test_every_rule_has_a_fault_and_every_trap_a_variant():
    assert {f"CLIENT-{rule}" for rule, _ in FAULTS} == {rule.id for rule in client_catalogue()}
    assert len(client_catalogue()) == 66
    assert {int(number) for number, _ in TRAPS} == set(range(1, 16))


@pytest.mark.parametrize(("rule", "trial"), FAULTS, ids=str)
def test_a_fault_fails_its_rule_and_no_other(faulty, rule, trial):
    assert broken(faulty[trial]) == {(f"CLIENT-{rule}", "client")}, faulty[trial].reason


@pytest.mark.on_demand
@pytest.mark.parametrize(("rule", "trial"), ALL_FAULTS, ids=str)
def test_no_scenario_that_it_needs_hides_a_fault(faulty_among_others, rule, trial):
    result = faulty_among_others[trial]
    assert broken(result) == {(f"CLIENT-{rule}", "client")}, result.reason


@pytest.mark.parametrize(("trap", "trial"), TRAPS, ids=str)
def test_a_legal_variant_passes(legal, trap, trial):
    assert (legal[trial].status, legal[trial].failures, legal[trial].reason) == ("pass", [], "")
