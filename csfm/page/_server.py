"""The page's server. It listens on the loopback address, for whoever has the printed token."""

import json
import secrets
import socket
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from csfm.page._session import Session

HOST = "127.0.0.1"
STATIC = Path(__file__).with_name("static")
MAX_REQUEST_BYTES = 2**16
TICKET_SECONDS = 120
IMAGE_SIDES = {"small": 320, "medium": 1024, "large": 4096}
# Not from `mimetypes`, which asks Windows' registry, where .js may be text/plain.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise ValueError(
            f"Port {port} cannot be used: {error.strerror}. Leave --port out."
        ) from None


def serve(session: Session, listener: socket.socket, announce: Callable[[str, str], None]) -> None:
    """Answer requests until a signal ends the process.

    ``announce`` is given the page's address, and one that leads there only once. That one is for
    a browser's command line, which the machine's other users can read.
    """
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    # Each answer waits for its reply, which Nagle's algorithm would hold back by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    guard = Guard(make_app(session, token), port, token)
    config = uvicorn.Config(
        guard,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    announce(f"http://{HOST}:{port}/{token}/", f"http://{HOST}:{port}/{guard.ticket}")
    uvicorn.Server(config).run([listener])


class Guard:
    """Refuses requests without the token, for another host name, or from another site's page."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}
        self.ticket, self._ticket_ends = secrets.token_urlsafe(24), time.time() + TICKET_SECONDS

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await self._choose(scope)(scope, receive, send_with_headers)

    def _choose(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host, secret = headers.get("host"), scope["raw_path"][1:].partition(b"/")[0]
        if host in self._hosts and headers.get("origin", f"http://{host}") == f"http://{host}":
            if secrets.compare_digest(secret, self._token.encode()):
                return self._app
            is_ticket = secrets.compare_digest(secret, self.ticket.encode())
            if is_ticket and time.time() < self._ticket_ends:
                self._ticket_ends = 0
                return RedirectResponse(f"/{self._token}/")
        return PlainTextResponse("Open the address that `csfm label` printed.", 403)


def make_app(session: Session, token: str) -> Starlette:
    files = {path.name: path for path in STATIC.iterdir() if path.suffix in MEDIA_TYPES}

    def static(request: Request) -> Response:
        if path := files.get(request.path_params.get("name", "index.html")):
            return Response(path.read_bytes(), media_type=MEDIA_TYPES[path.suffix])
        return PlainTextResponse("The page has no such file.", 404)

    async def act(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():  # A chunked request may claim any length.
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return JSONResponse({"refusal": "The request is too long."}, 413)
        return JSONResponse(await run_in_threadpool(session.act, json.loads(body)))

    def image(request: Request) -> Response:
        row, query = request.path_params["row"], request.query_params
        side = IMAGE_SIDES.get(query.get("size", ""), IMAGE_SIDES["medium"])
        try:
            jpeg = session.document.image(row, query.get("column", ""), side)
        except (OSError, ValueError):
            return PlainTextResponse("This row has no image that can be read.", 404)
        return Response(jpeg, media_type="image/jpeg")

    def labeled_file(_: Request) -> Response:
        return _attachment(*session.document.download())

    def report(_: Request) -> Response:
        return _attachment(f"{session.document.name}.report.html", session.report().encode())

    def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, OSError):
            return JSONResponse({"refusal": f"That was not saved: {error}"}, 500)
        return JSONResponse({"refusal": str(error).encode(errors="replace").decode()}, 400)

    routes = [
        Route("/", static),
        Route("/static/{name}", static),
        Route("/api", act, methods=["POST"]),
        Route("/image/{row:int}", image),
        Route("/download/labeled", labeled_file),
        Route("/download/report", report),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        exception_handlers=dict.fromkeys(
            (ValueError, OSError, MemoryError, RecursionError), refuse
        ),
    )


def _attachment(name: str, contents: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, errors='replace')}"
    headers = {"Content-Disposition": disposition}
    return Response(contents, headers=headers, media_type="application/octet-stream")
