"""A scripted model whose server can be told to fail its next calls."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.endpoint import completion

BODY = json.dumps(completion("Four.")).encode()


@contextlib.contextmanager
def faulty_endpoint(faults):
    """Each call takes a fault from the list, while there are any. Gives the URL."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            fault = None
            with contextlib.suppress(IndexError):
                fault = faults.pop()
            if fault == "hangs":
                over.wait()
                return
            body = b"<html>Bad gateway" if fault == "answers nonsense" else BODY
            with contextlib.suppress(ConnectionError):
                self.send_response(fault if isinstance(fault, int) else 200)
                self.send_header("Retry-After", "0")
                self.send_header("Content-Length", str(1 << 40 if fault == "never stops" else len(body)))
                self.end_headers()
                self.wfile.write(body[:40] if fault in ("stops in mid-reply", "hangs in mid-reply") else body)
                while fault == "never stops":
                    self.wfile.write(b" " * (1 << 20))
            if fault == "hangs in mid-reply":
                over.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            over.set()
            server.shutdown()
