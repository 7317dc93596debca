"""Rules that hold for all traffic. A recording goes in and findings come out; nothing here does I/O."""

from jan_conformance.spec.methods import METHODS

MONITORED = frozenset(
    {
        *("RPC-FRAMING-001", "RPC-FRAMING-002", "RPC-FRAMING-017", "RPC-ERROR-007", "RPC-SCHEMA-003"),
        *("RPC-TURN-002", "RPC-TURN-003", "RPC-TURN-004", "RPC-SHUTDOWN-004"),
        *("SJ-FRAME-001", "SJ-FRAME-002", "SJ-INIT-001", "SJ-INIT-002", "SJ-RESULT-001", "SJ-RESULT-011", "SCHEMA-005"),
        *("PROV-HISTORY-004", "PROV-HISTORY-005", "PROV-HISTORY-006", "PROV-STOP-001", "PROV-STOP-002"),
    }
)
"""The rules whose cases only make traffic, and leave the judging to the monitors. In a run, other rules pass by their
own cases alone."""

WHOLE = MONITORED | {
    *("RPC-HANDSHAKE-001", "RPC-HANDSHAKE-005", "RPC-HANDSHAKE-010", "RPC-SCHEMA-004"),
    *("RPC-FRAMING-004", "RPC-FRAMING-006", "RPC-FRAMING-008", "RPC-FRAMING-009", "RPC-FRAMING-015"),
    *("RPC-SESSION-001", "RPC-SESSION-003", "RPC-TURN-011", "RPC-BUSY-001", "RPC-BUSY-006", "RPC-PERMISSION-010"),
    *("RPC-CALL-005", "RPC-CALL-013", "RPC-CALL-014", "RPC-CALL-015", "RPC-CALL-017"),
    *("RPC-INTERRUPT-002", "RPC-INTERRUPT-003", "RPC-INTERRUPT-004", "RPC-INTERRUPT-005"),
    *("RPC-SHUTDOWN-001", "RPC-SHUTDOWN-002", "RPC-TURN-018", "RPC-TURN-023"),
    *("SJ-INIT-011", "SJ-STOP-003"),
    *("SJ-INIT-003", "SJ-INIT-007", "SJ-INIT-008", "SJ-PERM-003", "SJ-STOP-002", "SJ-STOP-005", "SJ-RESULT-003"),
}
"""The runtime's rules that have a whole check, and so can pass from traffic alone. The monitors by themselves catch
every fault of each."""

PARTIAL = frozenset(
    {
        *(method.rule for method in METHODS.values() if method.rule not in WHOLE),
        *("RPC-FRAMING-007", "RPC-ERROR-006", "RPC-CALL-001", "RPC-INTERRUPT-001", "RPC-SHUTDOWN-003"),
        *("RPC-TURN-006", "RPC-TURN-007", "RPC-TURN-009", "RPC-TURN-012"),
        *("SJ-CALL-001", "SJ-RESULT-002", "SJ-STOP-007"),
        *("RPC-CALL-004", "RPC-CALL-018", "RPC-CALL-024", "RPC-SUBAGENT-003", "RPC-TURN-020", "PROV-SUB-004"),
        *("RPC-SESSION-010", "RPC-SESSION-016", "RPC-SESSION-023", "SJ-RESUME-001", "SJ-RESUME-004"),
        *("SJ-CALL-002", "SJ-CALL-014", "SJ-INPUT-001", "PROV-HISTORY-001", "PROV-HISTORY-002", "PROV-COMPACT-006"),
    }
)
"""The runtime's rules that traffic shows only in part: it can fail them, and never pass them."""
