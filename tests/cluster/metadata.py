"""A stand-in, on loopback, for the part of EC2's metadata service that gives spot notices."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        known = self.path == "/latest/api/token" and self.headers["X-aws-ec2-metadata-token-ttl-seconds"]
        self._answer(200 if known else 400, b"token")

    def do_GET(self):
        self.server.asked += 1
        if self.headers["X-aws-ec2-metadata-token"] != "token":
            self._answer(401)
        elif self.path == "/latest/meta-data/spot/instance-action" and self.server.notice:
            self._answer(200, b'{"action": "terminate", "time": "2030-01-01T00:00:00Z"}')
        else:
            self._answer(self.server.otherwise)

    def _answer(self, status, body=b""):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def metadata_service():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.notice, server.otherwise, server.asked = False, 404, 0
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
