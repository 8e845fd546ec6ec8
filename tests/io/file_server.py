"""A server on loopback that misbehaves on request. It prints its port, then each path that it is asked for.

file_server.py [CERTIFICATE KEY] serves HTTPS if they are given.
"""

import collections
import http.server
import ssl
import sys

BODY = b"model" * 100_000
visits = collections.Counter()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        print("GET", self.path, flush=True)
        visits[self.path] += 1
        if self.path.startswith("/moved"):
            self.reply(302, Location="/model.pkl")
        elif self.path == "/downgrade":
            self.reply(302, Location=f"http://127.0.0.1:{self.server.server_port}/model.pkl")
        elif self.path == "/missing":
            self.reply(404)
        elif self.path == "/page":
            self.reply(200, b"<html>Please sign in</html>", Content_Type="text/html; charset=utf-8")
        elif self.path == "/flaky" and visits[self.path] == 1:
            self.reply(503)
        elif self.path == "/flaky" and visits[self.path] == 2:
            self.reply(200, BODY[:1000], Content_Length=len(BODY))
        else:
            self.reply(200, BODY, Content_Length=len(BODY))

    def reply(self, status: int, body: bytes = b"", **headers: object) -> None:
        self.send_response_only(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 1:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("port", server.server_port, flush=True)
server.serve_forever()
