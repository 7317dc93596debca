"""A server on loopback that publishes builds as Jan's does."""

import hashlib
import io
import json
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import ROOT

from jan_conformance.release.manifest import platform_key

REFERENCE = ROOT / "conformance" / "jan_conformance" / "reference" / "__main__.py"


def working_jan(comment=""):
    return f"#!/bin/sh\n# {comment}\nexec '{sys.executable}' -I -S '{REFERENCE}' \"$@\"\n".encode()


def member(name, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, content


def tar_of(*members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for info, content in members:
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def zip_of(*members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for info, content in members:
            archive.writestr(info.name, content)
    return data.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
        elif callable(body):
            body(self)
        else:
            self.send(body, len(body))

    def send(self, body, length=None, status=200, **headers):
        self.send_response(status)
        for name, value in {**headers, **({} if length is None else {"Content-Length": length})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`files` holds a body for each path, or a function that answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.asked = {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.manifest = f"{self.url}/manifest.json"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, archive, path="/jan.tar.gz", version="0.8.4-97", **entry):
        platforms = {platform_key(): {"url": self.url + path, "sha256": sha256(archive), **entry}}
        self.files[path] = archive
        self.files["/manifest.json"] = json.dumps({"version": version, "platforms": platforms}, indent=1).encode()
        return self.manifest

    def stop(self):
        self.shutdown()
        self.server_close()
