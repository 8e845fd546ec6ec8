"""A server on loopback that misbehaves on request. It prints its port, then a line for each request.

file_server.py [CERTIFICATE KEY] serves HTTPS if they are given. /to?URL redirects, and /file?… takes these:

    cut=N       breaks each connection after N bytes; cut-first=N only the first
    denied=N    answers the Nth request with 403
    tag=…       etag (the default), weak, date, fresh-date or none: how versions are told apart
    changes     serves another version from the second request on
    ignores=…   range or if-range
    no-ranges   answers a request for a range with 400
    part=N      sends at most N bytes of a range
    shifts      sends another range than it was asked for
    busy=…      answers the first request with 429 and this Retry-After; "date" is three seconds ahead
    limited=N   answers the first request with 429, and says in RateLimit that none remains for N seconds
    newer       serves the other version under the first one's tag
    private     wants a token
"""

import collections
import http.server
import ssl
import sys
import time
import urllib.parse

BODY = b"model" * 100_000
NEWER_BODY = b"newer" * 100_000
visits: collections.Counter[str] = collections.Counter()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        print(
            "GET",
            self.path,
            f"range={self.headers['Range']}",
            f"auth={self.headers['Authorization']}",
            flush=True,
        )
        visits[self.path] += 1
        path, _, query = self.path.partition("?")
        if path == "/moved":
            self.reply(302, b"See there.", Location="/file")
        elif path == "/to":
            self.reply(302, Location=query)
        elif path == "/latest":  # Two files that have one ETag and one length.
            self.reply(302, Location="/v1?cut=1001" if visits[path] == 1 else "/v2?newer")
        elif path == "/circle":
            self.reply(302, Location=path)
        elif path == "/missing":
            self.reply(404)
        elif path == "/page":
            self.reply(200, b"<html>Please sign in</html>", Content_Type="text/html; charset=utf-8")
        elif path == "/flaky" and visits[path] == 1:
            self.reply(503)
        elif path == "/flaky" and visits[path] == 2:
            self.reply(200, BODY[:1000], Content_Length=len(BODY))
        else:
            self.answer(dict(urllib.parse.parse_qsl(query, keep_blank_values=True)), visits[self.path])

    def answer(self, options: dict[str, str], visit: int) -> None:
        if "busy" in options and visit == 1:
            wait = options["busy"]
            self.reply(429, Retry_After=self.date_time_string(time.time() + 3) if wait == "date" else wait)
        elif "limited" in options and visit == 1:
            self.reply(429, RateLimit=f'"api";r=10;t=9000, "resolvers";r=0;t={options["limited"]}')
        elif options.get("denied") == str(visit):
            self.reply(403)
        elif "no-ranges" in options and "Range" in self.headers:
            self.reply(400)
        elif "private" in options and "Authorization" not in self.headers:
            self.reply(401)
        else:
            self.send_file(options, visit)

    def send_file(self, options: dict[str, str], visit: int) -> None:
        version = int("changes" in options and visit > 1)
        body = NEWER_BODY if version or "newer" in options else BODY
        date = self.date_time_string(2_000_000)
        validator = {
            "etag": {"ETag": f'"{version}"'},
            "weak": {"ETag": 'W/"same"'},
            "date": {"Last_Modified": self.date_time_string(1_000_000 + version)},
            "fresh-date": {"Last_Modified": date},
            "none": {},
        }[options.get("tag", "etag")]
        ignored = options.get("ignores")
        is_current = self.headers["If-Range"] in (None, *validator.values()) or ignored == "if-range"
        status, headers = 200, {"Date": date, **validator}
        if "Range" in self.headers and is_current and ignored != "range":
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) - ("shifts" in options)
            body = body[start:][: int(options.get("part", len(body)))]
            status, headers["Content_Range"] = 206, f"bytes {start}-{start + len(body) - 1}/{len(BODY)}"
        cut = options.get("cut", options.get("cut-first") if visit == 1 else None)
        self.reply(status, body[: int(cut or len(body))], Content_Length=len(body), **headers)

    def reply(self, status: int, body: bytes = b"", **headers: object) -> None:
        self.send_response_only(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 1:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("port", server.server_port, flush=True)
server.serve_forever()
