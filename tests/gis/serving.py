"""A folder served on loopback with range requests, as a web server or an S3 bucket does."""

import re
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


@contextmanager
def served(folder):
    """Yields host:port. The server has its own process, since GDAL may hold the GIL while it waits."""
    with subprocess.Popen(
        [sys.executable, __file__], cwd=folder, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        file = Path(unquote(urlsplit(self.path).path).lstrip("/"))
        if file.parts[:1] == ("bucket",) and "Credential=dummy/" not in self.headers.get("Authorization", ""):
            return self.send_error(403)
        if not file.is_file():
            return self.send_error(404)
        body = file.read_bytes()
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            size, body = len(body), body[int(span[1]) : int(span[2]) + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {span[1]}-{int(span[1]) + len(body) - 1}/{size}")
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            with Path("sent.log").open("a") as log:
                print(file.name, len(body), file=log)
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        print(http.server_port, flush=True)
        http.serve_forever()
