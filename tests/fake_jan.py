"""Broken binaries. Each is a function here, which `main` runs in a process of its own.

An `impostor` serves every command. The others are the reference runtime, but for the commands that they name.
"""

import os
import signal
import sys
import time

MIB = 1 << 20
BEHAVIOURS = {}
notes = ""
"""A folder outside the sandbox, where each process leaves its id."""


def serves(*words):
    def register(function):
        BEHAVIOURS[function.__name__] = (list(words), function)
        return function

    return register


impostor, agent, rpc = serves(), serves("cli", "agent"), serves("cli", "agent", "rpc")


def main(name, folder):
    global notes
    notes = folder
    sign_in()
    words, behaviour = BEHAVIOURS[name]
    if sys.argv[1 : 1 + len(words)] == words:
        behaviour()
    else:
        reference()


def sign_in():
    with open(f"{notes}/pids", "a") as file:
        file.write(f"{os.getpid()}\n")


def reference():
    from jan_conformance.reference.main import main

    main()


def write(data, descriptor=1):
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def forever(data):
    while True:
        write(data)


def hang():
    time.sleep(600)


def output():
    """The lines of the reference runtime, which runs in a child and reads this process's stdin."""
    source, sink = os.pipe()
    if not os.fork():
        sign_in()
        os.dup2(sink, 1)
        reference()
    os.close(sink)
    with open(source, "rb") as lines:
        yield from lines


def relay_until(marker):
    """Pass lines on, and return the first that holds `marker`, with those that follow it. Exit if none does."""
    lines = output()
    for line in lines:
        if marker in line:
            return line, lines
        write(line)
    sys.exit()


def relay(lines):
    for line in lines:
        write(line)


@impostor
def exits_at_once():
    pass


@impostor
def fails_to_load():
    sys.exit("libssl.so.3: cannot open shared object file \x1b[2J")


@impostor
def segfaults():
    os.kill(os.getpid(), signal.SIGSEGV)


@impostor
def silent():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    hang()


@impostor
def cat():
    relay(sys.stdin.buffer)


@impostor
def prints_noise():
    write(b"\xff\xfe\x00garbage\n")


@impostor
def yes():
    forever(b"y\n" * 4096)


@impostor
def only_a_version():
    if sys.argv[1] == "--version":
        write(b"jan 0.5.0\n")
    else:
        write(b"error: unrecognized subcommand\n", 2)
        sys.exit(2)


@impostor
def healthy():
    reference()


@rpc
def lacks_rpc():
    write(b"error: unrecognized subcommand 'rpc'\n", 2)
    sys.exit(2)


@serves("config")
def config_elsewhere():
    """As on Windows, where no variable moves the file."""
    with open(f"{notes}/config-commands", "a") as file:
        file.write(sys.argv[2] + "\n")
    if sys.argv[2] == "path":
        write(f"{notes}/config.toml\n".encode())
    else:
        reference()


@serves("config", "set")
def refuses_config():
    sys.exit("Error: read-only file system")


@rpc
def adds_an_error_kind():
    relay(line.replace(b'-32601,"data":null', b'-32601,"data":{"kind":"unknown_method"}') for line in output())


@serves("cli", "models", "list")
def sees_other_providers():
    write(b'[{"provider": "stub"}, {"provider": "my-company"}]\n')


@serves("cli", "models", "list")
def slowly_sees_other_providers():
    time.sleep(4)
    sees_other_providers()


@serves("cli", "models", "list")
def never_lists_models():
    signal.signal(signal.SIGTERM, lambda *_: (write(b"[]\n"), os._exit(0)))
    hang()


@serves("cli", "models", "list")
def lists_models_as_text():
    write(b"my-company  gpt\n")


@serves("cli", "models", "list")
def lists_models_without_providers():
    write(b'[{"id": "gpt"}]\n')


@serves("cli", "models", "list")
def cannot_list_models():
    sys.exit("Error: the keyring is locked")


@impostor
def prints_its_secrets():
    """Wherever it can, with commands for a terminal and a CI runner, and then it panics at length in mid-turn."""
    told = f"##[error]\x1b[2J {os.environ['BY_NAME']} {os.environ['MY_TOKEN']}".encode()
    if sys.argv[1] == "--version":
        return write(b"jan 0.8.4 " + told + b"\n")
    if sys.argv[1:] != ["cli", "agent", "rpc"]:
        return reference()
    with open(os.path.expanduser("~/jan.log"), "wb") as log:
        log.write(told)
    line, _ = relay_until(b"item/token")
    write(padded(line, b'"' + told.replace(b"\x1b", b"") + b'"') + told + b"\n")
    frames = b"".join(b"  %d: a_frame\n" % number for number in range(20_000))
    write(b"thread 'main' panicked at loop.rs:7\n" + told + b"\n" + frames + b"the last words\n", 2)
    os._exit(101)


@serves("--version")
def needs_a_wrapper():
    return reference() if "WRAPPED" in os.environ else sys.exit("wrong loader")


@serves("cli", "agent", "rpc-schema")
def backtracking_schema():
    import json

    from jan_conformance.reference import schemas

    pattern = {"pattern": "^((((((((.*)*)*)*)*)*)*)*)*!"}
    document = schemas.rpc_schema()
    for branch in document["events"]["oneOf"]:
        branch["propertyNames"] = pattern
    document["requests"]["session/start"]["properties"]["systemPrompt"] = pattern
    write(json.dumps(document).encode())


@serves("cli", "agent", "rpc-schema")
def broken_schema():
    write(b"{not json\n")


@agent
def agent_exits_at_once():
    pass


@agent
def agent_echoes():
    relay(sys.stdin.buffer)


@agent
def agent_prints_garbage():
    write(b"Hello!\n")
    sys.exit(1)


@rpc
def rpc_exits_at_once():
    pass


@rpc
def rpc_silent():
    sys.stdin.buffer.read()


@rpc
def rpc_echoes():
    relay(sys.stdin.buffer)


@rpc
def rpc_never_reads():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    hang()


@rpc
def closes_stdout():
    os.close(1)
    hang()


@rpc
def silent_after_handshake():
    line, rest = relay_until(b'"protocolVersion"')
    write(line)
    list(rest)


def in_mid_turn(name, action):
    def behaviour():
        line, rest = relay_until(b"item/token")
        action(line)
        write(line)
        relay(rest)

    BEHAVIOURS[name] = (["cli", "agent", "rpc"], behaviour)


def crash(line):
    write(b"thread 'main' panicked at loop.rs\n", 2)
    os._exit(101)


def padded(line, padding):
    return line.replace(b'"params":{', b'"params":{"padding":' + padding + b",", 1)


in_mid_turn("garbage", lambda line: write(b"Loading model...\n"))
in_mid_turn("invalid_utf8", lambda line: write(line.replace(b"item/token", b"item/\xc3(")))
in_mid_turn("deep_json", lambda line: write(b"[" * 100_000 + b"]" * 100_000 + b"\n"))
in_mid_turn("endless_line", lambda line: forever(b"x" * MIB))
in_mid_turn("endless_records", lambda line: forever(line * 100))
in_mid_turn("endless_wide_records", lambda line: forever(padded(line, b'"\\ud83d\\ude00' + b"x" * 20 * MIB + b'"')))
in_mid_turn("endless_small_values", lambda line: forever(padded(line, b"[" + b"{}," * 100_000 + b"0]")))
in_mid_turn("crashes", crash)
in_mid_turn("long_line", lambda line: write(padded(line, b'"' + b"x" * 20 * MIB + b'"')))
in_mid_turn("stalls", lambda line: (open(f"{notes}/stalled", "w").close(), hang()))


@rpc
def hides_call_arguments():
    relay(line.replace(b'"angle":', b'"hidden":') for line in output())


@rpc
def turn_never_ends():
    relay(line for line in output() if b'"method":"turn/completed"' not in line)


@serves("cli", "agent", "run")
def run_never_ends():
    relay(line for line in output() if b'"type":"result"' not in line)
    hang()


@rpc
def ignores_eof_and_sigterm():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    relay(output())
    hang()


@rpc
def hangs_where_no_basic_looks():
    """Goes silent at its first error reply, or in its second turn."""
    turns, lines = 0, output()
    for line in lines:
        turns += b'"result":{"turnId"' in line
        if turns > 1 or b'"code":-32' in line:
            break
        write(line)
    list(lines)


@rpc
def ends_turn_before_accepting_it():
    accepted, rest = relay_until(b'"result":{"turnId"')
    for line in rest:
        write(line)
        if b"turn/completed" in line:
            break
    write(accepted)
    relay(rest)


@rpc
def chatty_stderr():
    write(b"log line\n" * (5 * MIB // 9) + b"the last words\n", 2)
    reference()


def sleeper(detach):
    ready, told = os.pipe()
    if not os.fork():
        detach()
        sign_in()
        os.write(told, b".")
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        hang()
        os._exit(0)
    os.read(ready, 1)
    reference()


@rpc
def leaves_grandchild():
    sleeper(lambda: None)


@rpc
def leaves_daemon():
    sleeper(lambda: (os.setsid(), os.chdir("/")))


@rpc
def leaves_anonymous_daemon():
    """Its daemon has nothing left of the sandbox: no session, folder or variable."""
    import subprocess

    daemon = subprocess.Popen(["/bin/sleep", "600"], cwd="/", env={}, start_new_session=True)
    with open(f"{notes}/pids", "a") as file:
        file.write(f"{daemon.pid}\n")
    reference()


@rpc
def tells_its_environment():
    """Writes what it can see into the notes, and into a failure, where a report will show it."""
    seen = repr(dict(os.environ))
    with open(f"{notes}/environment", "w") as file:
        file.write(seen)
    write(seen.encode() + b"\n", 2)
    write(seen.encode() + b"\n")
    reference()
