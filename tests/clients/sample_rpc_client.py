"""An RPC client that keeps every rule, with its driver. Each argument turns on one fault or one legal variant."""

import contextlib
import itertools
import json
import locale
import os
import queue
import subprocess
import sys
import threading
import time

ON = set(sys.argv[1:])
KNOWN_EVENTS = {
    *("step", "token", "request_provenance", "turn_usage", "messages_updated", "done", "error", "parked", "subagent"),
    *("tool_call", "tool_call_started", "tool_call_args_delta", "tool_request", "tool_request_cancelled"),
    *("tool_result", "permission_request", "subagent_start", "subagent_end"),
}


class Gone(Exception):
    pass


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.data = error.get("data") or {}


def in_thread(work, *args):
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


class Channel:
    """Lines, requests and the process. `notified` gets each notification, and `failed` the channel's end."""

    def __init__(self, notified, failed):
        self.notified, self.failed = notified, failed
        self.ids, self.pending, self.lock = itertools.count(1), {}, threading.Lock()
        self.failure, self.stderr, self.reading = None, b"", threading.Lock()
        stderr = {
            "inherits-stderr": None,
            "reads-stderr-as-protocol": subprocess.STDOUT,
            "drops-stderr": subprocess.DEVNULL,
        }
        self.jan = subprocess.Popen(
            [os.environ["JAN_BIN"], "cli", "agent", "rpc"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=next((stderr[name] for name in ON & set(stderr)), subprocess.PIPE),
            env={} if "scrubs-environment" in ON else None,
            start_new_session="scrubs-environment" in ON,
        )
        self.reader = in_thread(self.read)
        if self.jan.stderr and "never-drains-stderr" not in ON:
            in_thread(self.drain_stderr)
        if "waits-for-the-pipe" not in ON:
            in_thread(self.watch)

    def drain_stderr(self):
        with contextlib.suppress(UnicodeDecodeError):
            while chunk := self.jan.stderr.read(65536):
                self.stderr = (self.stderr + (chunk.decode().encode() if "strict-stderr" in ON else chunk))[-4096:]

    def watch(self):
        self.jan.wait()
        self.reader.join(0.5)
        self.end()

    def end(self):
        self.fail(Gone(f"the runtime has gone: {self.stderr.decode(errors='replace')}"))

    def fail(self, error):
        self.failure = self.failure or error
        if "leaves-requests-waiting" not in ON:
            for slot in list(self.pending.values()):
                slot.put(error)
        self.failed(error)

    def lines(self):
        pieces = []
        encoding = locale.getpreferredencoding() if "decodes-by-locale" in ON else "utf-8"
        encoding = "latin-1" if "decodes-latin1" in ON else encoding
        while chunk := self.jan.stdout.read(1 << 16):
            *ends, rest = (chunk.decode(errors="replace").encode() if "decodes-each-read" in ON else chunk).split(b"\n")
            with self.reading:
                for end in ends:
                    line, pieces = b"".join([*pieces, end]).decode(encoding), []
                    yield from line.splitlines() if "splits-at-separators" in ON else [line]
            pieces += [] if "drops-partial-lines" in ON else [rest]
            if "limits-lines" in ON and len(pieces) > 1 and sum(map(len, pieces)) > 1 << 16:
                raise ValueError("the line is too long")

    def read(self):
        try:
            for line in self.lines():
                if line.startswith("{"):
                    self.route(json.loads(line))
            self.end()
        except Exception as error:
            self.fail(error)

    def route(self, frame):
        if "method" in frame:
            return self.notified(frame["method"], frame["params"])
        id_ = frame["id"]
        if id_ is None and "gives-up-on-null-id" in ON:
            raise Refused(frame["error"])
        if "matches-by-order" in ON or (id_ is None and "null-id-settles-oldest" in ON):
            id_ = next(iter(self.pending), None)
        if id_ in self.pending and not ("error" in frame and "ignores-refusals" in ON):
            self.pending.pop(id_).put(Refused(frame["error"]) if "error" in frame else frame["result"])
        return None

    def write(self, frame):
        respelled = "other-spelling" in ON
        line = json.dumps(frame, ensure_ascii=not respelled, sort_keys=respelled).encode()
        if frame.get("method") == "tool/respond" and "pads-answers" in ON:
            line += b" " * (16 << 20)
        line += b"\r\n" if respelled else b"" if "no-line-ending" in ON else b"\n"
        try:
            with self.lock:
                while line:
                    line = line[self.jan.stdin.write(line) :]
        except (OSError, ValueError) as error:
            if "crashes-on-closed-pipe" in ON and isinstance(error, BrokenPipeError):
                os._exit(141)
            raise Gone(str(error)) from None

    def send(self, method, **params):
        if self.failure:
            raise self.failure
        id_ = f"request-{next(self.ids)}" if "other-spelling" in ON else next(self.ids)
        if "reuses-answered-ids" in ON:
            id_ = next(number for number in itertools.count() if self.pending.setdefault(number, id_) == id_)
        slot = self.pending[id_] = queue.SimpleQueue()
        frame = {"jsonrpc": "2.0", "id": id_, "method": method, "params": params}
        if method == "tool/respond" and "same-id-for-answers" in ON:
            frame["id"] = 0
            slot.put({})
        if method == "tool/respond" and "answers-without-id" in ON:
            del frame["id"]
            slot.put({})
        self.write({key: frame[key] for key in frame if key != "jsonrpc" or "omits-jsonrpc" not in ON})
        return slot

    def request(self, method, seconds=None, **params):
        return self.result(self.send(method, **params), seconds)

    def result(self, slot, seconds=None):
        result = slot.get(timeout=seconds)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self):
        if "kills-at-once" in ON:
            self.jan.kill()
        self.jan.stdin.close()
        if "closes-without-waiting" in ON:
            return
        try:
            self.jan.wait(None if "never-kills" in ON else 0.5)
        except subprocess.TimeoutExpired:
            self.jan.terminate()


class Client:
    def __init__(self):
        self.tokens, self.ending, self.withdrawn = [], queue.SimpleQueue(), set()
        self.channel = Channel(self.notified, self.failed)
        self.session = self.started = self.stopped = self.error_event = None
        self.one_at_a_time = threading.Lock() if "one-call-at-a-time" in ON else contextlib.nullcontext()

    def failed(self, error):
        cut_off = "completes-at-exit" in ON and self.started and isinstance(error, Gone)
        if self.started or "leaves-requests-waiting" not in ON:
            self.ending.put({"stopReason": "completed"} if cut_off else error)

    def shake_hands(self):
        info = {"name": "sample", "version": "" if "empty-version" in ON else "1"}
        slot = self.channel.send("initialize", protocolVersion=1, clientInfo=info, capabilities={})
        initialized = {"jsonrpc": "2.0", "method": "initialized"} | ({"id": 99} if "initialized-with-id" in ON else {})
        if "does-not-wait-for-initialize" in ON:
            self.channel.write(initialized)
        try:
            result = self.channel.result(slot, None if "waits-for-initialize-forever" in ON else 20)
        except Refused:
            if "ignores-refused-initialize" not in ON:
                raise
            result = {"protocolVersion": 1}
        if result["protocolVersion"] != 1 and "takes-any-version" not in ON:
            raise Gone("the runtime speaks another version")
        if "needs-limits" in ON:
            self.limits = result["input_content_parts"]
        if "omits-initialized" not in ON:
            self.channel.write(initialized)

    def open_session(self):
        tool = {"name": " probe " if "odd-names" in ON else "probe", "capability": "read"}
        tools = [tool, *([{"name": "arm.move__to x"}] if "odd-names" in ON else [])]
        tools += [{"name": "write"}] if "reserved-name" in ON else []
        tools += [{"name": "other", "handler": None}] if "unknown-tool-key" in ON else []
        options = {"title": "x"} if "unknown-param" in ON else {}
        if "host-only" in ON:
            options = {"model": "some/model", "builtins": False, "permissions": "host", "ephemeral": True}
        self.session = self.channel.request("session/start", cwd=os.getcwd(), tools=tools, **options)["sessionId"]
        extra = {"made-up-session": ("session/resume", "made-up"), "stops-when-idle": ("turn/interrupt", self.session)}
        for method, session in (extra[name] for name in ON & set(extra)):
            with contextlib.suppress(Refused):
                self.channel.request(method, sessionId=session)
        if "extra-calls" in ON:
            self.channel.request("session/list")
            self.session = self.channel.request("session/fork", sessionId=self.session)["sessionId"]
            self.channel.request("session/tools/get", sessionId=self.session)

    def turn(self):
        prompt = {"type": "user", "content": [{"type": "text", "text": "go"}]} if "record-as-input" in ON else "go"
        try:
            self.channel.request("turn/start", sessionId=self.session, input=prompt)
        except Refused as refusal:
            if not ("retries-when-busy" in ON and refusal.data.get("retryable")):
                raise
            return self.turn()
        with self.channel.reading if "loses-a-quick-turn" in ON else contextlib.nullcontext():
            self.started = True
        if "changes-a-busy-session" in ON:
            self.channel.send("session/reset", sessionId=self.session)
        if isinstance(ending := self.ending.get(), Exception):
            raise ending
        return ending

    def notified(self, method, params):
        if method == "turn/completed" and (self.started or "loses-a-quick-turn" not in ON):
            self.completed(params)
        elif method.startswith("item/") and not (self.stopped and "stops-reading-at-interrupt" in ON):
            self.event(params["event"])

    def completed(self, params):
        reason = params["stopReason"]
        if reason == "error" and ("hides-errors" in ON or ("needs-error-event" in ON and not self.error_event)):
            params = {"stopReason": "completed"}
        if "always-completes" in ON or (reason == "interrupted" and "interrupt-completes" in ON):
            params = {"stopReason": "completed"}
        if "waits-for-done" not in ON:
            self.ending.put(params | ({"error": None} if "drops-error-message" in ON else {}))

    def event(self, event):
        kind, inner = event["type"], event.get("event", event)
        if "drops-subagent-events" in ON and kind.startswith("subagent") and "request_id" not in inner:
            return
        if kind not in KNOWN_EVENTS and "refuses-unknown-events" in ON:
            raise ValueError(f"unknown event {kind}")
        if kind == "step" and "gives-up-in-every-turn" in ON:
            raise ValueError("no turn goes well")
        if kind == "token" and not ("keeps-1000-events" in ON and len(self.tokens) >= 1000):
            self.tokens.append(event["text"])
        if kind == "done" and ON & {"ends-at-done", "waits-for-done"}:
            self.ending.put({"stopReason": "completed"})
        self.error_event = self.error_event or kind == "error"
        if kind == "tool_request_cancelled" and "answers-withdrawn-calls" not in ON:
            self.withdrawn.add(event["request_id"])
        if kind == "tool_request" and not (event.get("run_id") and "ignores-subagent-calls" in ON):
            self.dispatch(event)
        wrapped = inner is not event
        if inner["type"] == "permission_request" and not (wrapped and "ignores-wrapped-prompts" in ON):
            self.decide(inner["request_id"])

    def dispatch(self, call):
        if "handlers-block-the-reader" in ON and call["args"]["do"] == "stop":
            self.answer(call)
        elif "never-answers" not in ON:
            in_thread(self.answer, call)

    def decide(self, request_id):
        for _ in range(0 if "ignores-prompts" in ON else 2 if "decides-twice" in ON else 1):
            decision = "allow_always" if "always-allows" in ON else "no" if "unknown-decision" in ON else "deny"
            self.channel.send("permission/respond", requestId=request_id, decision=decision)

    def probe(self, do, text):
        if do == "fail":
            raise RuntimeError(text)
        if do == "image":
            return self.image(text)
        if do == "stop":
            self.stop()
        if "slow-answers" in ON:
            time.sleep(0.4 if text == "one" else 0.1)
        return [{"type": "text", "text": text}] if "other-spelling" in ON else text

    def image(self, url):
        if not url.startswith("data:") and "leaves-images-to-jan" not in ON:
            raise FileNotFoundError(url)
        return [{"type": "image_url", "image_url": {"url": url.partition(",")[2] if "bare-base64" in ON else url}}]

    def stop(self):
        self.stopped = True
        if "sends-abort" in ON:
            return self.channel.write({"type": "abort"})
        if "steers-first" in ON:
            self.channel.request("turn/steer", sessionId=self.session, input="stopping")
        slot = self.channel.send("turn/interrupt", sessionId=self.session)
        return None if "stop-does-not-wait" in ON else self.channel.result(slot)

    def handle(self, call):
        if call["tool_name"] != ("host__probe" if "looks-up-advertised-name" in ON else "probe"):
            return None if "ignores-unknown-tools" in ON else {"content": "no such tool", "isError": True}
        try:
            return {"content": self.probe(call["args"]["do"], call["args"]["text"])}
        except Exception as error:
            if isinstance(error, FileNotFoundError) and "drops-unshaped-results" in ON:
                return None
            return {"content": str(error), "isError": "never-flags-errors" not in ON}

    def answer(self, call):
        with self.one_at_a_time, contextlib.suppress(Gone):
            answer, id_ = self.handle(call), call["request_id"]
            if answer is None or id_ in self.withdrawn:
                return
            details = {"nan-in-details": float("nan"), "lone-surrogate": "\ud83d", "other-spelling": 1}
            for name in ON & set(details):
                answer["details"] = {"value": details[name]}
            self.respond(id_, answer)
            if "answers-twice" in ON:
                self.respond(id_, answer)

    def respond(self, id_, answer):
        try:
            self.channel.request("tool/respond", requestId=id_, **answer)
        except Refused as refusal:
            stale = refusal.data.get("kind") == "not_pending"
            if stale and "fails-on-not-pending" in ON:
                self.ending.put(refusal)
            if ("repeats-on-not-pending" in ON) if stale else ("never-answers-again" not in ON):
                self.channel.send("tool/respond", requestId=id_, content=str(refusal), isError=True)


def converse():
    client = Client()
    try:
        client.shake_hands()
        client.open_session()
        ending = client.turn()
        if ending["stopReason"] == "error" and "raises-for-failed-turns" in ON:
            raise RuntimeError(ending["error"])
        outcome = {"outcome": ending["stopReason"], "error": ending.get("error")}
    except Exception as error:
        outcome = {"outcome": "failed", "error": str(error)}
    return client, outcome | {"text": "".join(client.tokens)}


def main():
    if "extra-calls" in ON:
        for arguments in (["--version"], ["config", "set", "--provider", "own", "--api-key", "own-secret-key"]):
            subprocess.run([os.environ["JAN_BIN"], *arguments], check=True)
    client, outcome = converse()
    if "retries-failed-turns" in ON and client.started and outcome["outcome"] in ("error", "failed"):
        client.channel.close()
        client, outcome = converse()
    leaves_open = "never-closes" in ON or ("no-close-after-errors" in ON and outcome["outcome"] == "error")
    if not leaves_open and "prints-before-closing" not in ON:
        client.channel.close()
    if "trusts-exit-status" in ON and outcome["outcome"] == "completed" and client.channel.jan.poll() == 1:
        outcome["outcome"] = "error"
    print(json.dumps(outcome), flush=True)
    if "prints-before-closing" in ON:
        client.channel.close()
    if "never-exits" in ON:
        time.sleep(600)


main()
