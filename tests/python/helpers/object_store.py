"""An S3 server on loopback, moto's, which counts its answers and spoils them on request."""

import logging
import threading
import time
from pathlib import Path

import boto3
from moto.server import create_backend_app
from werkzeug.serving import make_server

KEY, SECRET = "AKIDEXAMPLEKEY", "a/secret/of/the/tests"


class Store:
    def __init__(self, context=None):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = create_backend_app("s3")
        self._one_at_a_time = threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True, ssl_context=context)
        self.endpoint = f"http{'s' if context else ''}://127.0.0.1:{self._server.port}"
        self.reset()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            verify=context and "cert.pem",
        )

    def reset(self):
        # Given a request's method and path: None, seconds to wait, "error", "denied" or "short".
        self.fault = lambda method, path: None
        # Given a WSGI request: None, a status with an error's code, or "lost" for a 500 once done.
        self.spoil = lambda request: None
        self.log, self.sent, self.open, self.most_open = [], 0, 0, 0

    def stop(self):
        self._server.shutdown()

    def _answer(self, request, respond):
        method, path = request["REQUEST_METHOD"], request["PATH_INFO"]
        fault = self.fault(method, path)
        spoiled = self.spoil(request)
        self.log.append((method, path))
        if isinstance(fault, float):
            self.open += 1
            self.most_open = max(self.most_open, self.open)
            time.sleep(fault)
            self.open -= 1
        spoiled = {"error": (503, "SlowDown"), "denied": (403, "AccessDenied")}.get(fault, spoiled)
        if spoiled == "lost":
            with self._one_at_a_time:
                b"".join(self._moto(request, lambda *_: None))
            spoiled = 500, "InternalError"
        if spoiled:
            status, code, *headers = spoiled
            body = f"<Error><Code>{code}</Code><Message>not {KEY}</Message></Error>".encode()
            respond(f"{status} No", [("Content-Length", str(len(body))), *headers])
            return [body]
        with self._one_at_a_time:
            body = b"".join(self._moto(request, respond))
        self.sent += len(body)
        return [body[: len(body) // 2] if fault == "short" else body]

    def upload(self, folder, url):
        bucket, prefix = url.removeprefix("s3://").split("/", 1)
        for path in Path(folder).rglob("*"):
            if path.is_file():
                key = f"{prefix}/{path.relative_to(folder)}"
                self.client.put_object(Bucket=bucket, Key=key, Body=path.read_bytes())
        self.reset()
        return url

    def files(self, url):
        bucket, prefix = url.removeprefix("s3://").split("/", 1)
        listed = self.client.list_objects_v2(Bucket=bucket, Prefix=prefix + "/").get("Contents", [])
        return {
            entry["Key"].removeprefix(prefix + "/"): self.client.get_object(
                Bucket=bucket, Key=entry["Key"]
            )["Body"].read()
            for entry in listed
            if not entry["Key"].endswith("/")
        }
