"""A web server on loopback that gives ranges of files, counts requests, and spoils them."""

import hashlib
import os
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        self.route, self.query = parts.path, parse_qs(parts.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.seen.append((self.command, self.path, self.headers))
        time.sleep(server.delay)
        fault = server.fault(self)
        if fault == "drop":
            self.close_connection = True
        elif fault:
            self.reply(*fault)
        else:
            server.answer(self)

    do_HEAD = do_POST = do_GET

    def reply(self, status, headers=(), body=b"", length=None):
        self.send_response(status)
        length = len(body) if length is None else length
        for name, value in ({"Content-Length": length} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def give(self, path, headers):
        size = path.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        status, start, end = 200, 0, size
        if self.headers.get("If-Match", headers.get("ETag")) != headers.get("ETag"):
            return self.reply(412)
        if wanted and self.server.gives_ranges:
            status, start, end = 206, int(wanted[1]), min(int(wanted[2] or size) + 1, size)
            if start >= size:
                return self.reply(416, {"Content-Range": f"bytes */{size}"})
            headers = headers | {"Content-Range": f"bytes {start}-{end - 1}/{size}"}
        self.reply(status, headers | {"Accept-Ranges": "bytes"}, length=end - start)
        if self.command != "HEAD" and end > start:
            with path.open("rb") as file:
                self.connection.sendfile(file, start, end - start)
        return None


class WebServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, folder=".", context=None):
        super().__init__(("127.0.0.1", 0), Request)
        if context:
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.folder = Path(folder).absolute()
        self.url = f"http{'s' if context else ''}://127.0.0.1:{self.server_port}"
        # Given a request: None, "drop", or a status with any headers and body.
        self.fault = lambda request: None
        self.seen, self.delay, self.gives_ranges, self.gives_tags = [], 0, True, True
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on answers that they do not want."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        path = self.folder / unquote(request.route)[1:]
        if path.is_dir():
            has_slash = request.route.endswith("/")
            return request.reply(403 if has_slash else 301, {"Location": request.route + "/"})
        if not path.is_file():
            return request.reply(404)
        headers = {"Last-Modified": request.date_time_string(os.path.getmtime(path))}
        if self.gives_tags:
            headers["ETag"] = f'"{hashlib.md5(str(path.stat().st_mtime_ns).encode()).hexdigest()}"'
        request.give(path, headers)
        return None
