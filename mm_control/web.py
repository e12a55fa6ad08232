"""The web server of the stack's pages: one folder of files, and one WebSocket at /socket.

It knows nothing of ROS or of what a page is for, and runs in a thread of its own.
"""

import asyncio
import hmac
import itertools
import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler

from mm_control.access import Access
from mm_perception.drivers.budget import Budget

MAX_VISITORS = 8
MAX_MESSAGE_BYTES = 4096
MESSAGES_A_SECOND = 300  # from each visitor; a headset sends up to 144
MAX_WAITING = 1000  # messages that nobody has taken yet
SEND_BUFFER = 2**15  # bytes; a slow network must skip pictures, not show old ones
UNKNOWN_HOST = (
    "This page is not served under that name. Use the address that mm printed. From a headset the "
    "VR page needs localhost (`adb reverse tcp:PORT tcp:PORT`) or HTTPS (vr_host:=ADDRESS)."
)
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Heard(NamedTuple):
    """A visitor's message."""

    visitor: int
    text: str | None  # None when it has left
    arrival: float  # on the steady clock


class Server:
    """Serves from its making until `close`. It calls `wake`, in its thread, when it has heard."""

    def __init__(self, access: Access, folder: Path, wake: Callable[[], None]) -> None:
        self.heard = deque[Heard]()
        self.dropped = 0  # requests that were refused, and messages too large or too many
        self._access, self._wake = access, wake
        self._files = {f"/{path.name}": path for path in folder.iterdir() if path.is_file()}
        self._shown: dict[str, str | bytes] = {}
        self._news: dict[int, asyncio.Event] = {}
        self._numbers = itertools.count(1)
        application = web.Application(middlewares=[self._admit])
        application.router.add_get("/socket", self._converse)
        application.router.add_get("/{name:.*}", self._file)
        quiet = logging.Logger(__name__, logging.CRITICAL)  # or each bad request is a traceback
        self._runner = web.AppRunner(
            application, access_log=None, logger=quiet, shutdown_timeout=0.1
        )
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._runner.setup())
        site = web.SockSite(self._runner, access.listen(), ssl_context=access.tls())
        self._loop.run_until_complete(site.start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def visitors(self) -> int:
        """How many pages are open."""
        return len(self._news)

    def show(self, channel: str, content: str | bytes) -> None:
        """Send this to every visitor, later ones too. A slow one gets each channel's newest."""
        if content != self._shown.get(channel):
            self._shown = self._shown | {channel: content}
            self._loop.call_soon_threadsafe(self._announce)

    def close(self) -> None:
        """Hang up, and stop listening."""
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _announce(self) -> None:
        for news in self._news.values():
            news.set()

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        token, cookie = self._access.token, f"__Host-mm-{self._access.port}"
        given = request.query.get("token") or request.cookies.get(cookie, "")
        own = f"{request.scheme}://{request.host}"
        host = ""
        with suppress(ValueError):
            host = request.url.host or ""
        if not self._access.knows(host):
            raise self._refusal(UNKNOWN_HOST)
        if request.headers.get("Origin", own) != own:
            raise self._refusal("Other sites may not use this page.")
        if token and not (given.isascii() and hmac.compare_digest(given, token)):
            raise self._refusal("This needs the run's token. Use the address that mm printed.")
        response = await handler(request)
        if not response.prepared:
            response.headers.update(HEADERS)
            if token:
                response.set_cookie(cookie, token, secure=True, httponly=True, samesite="Strict")
        return response

    def _refusal(self, reason: str) -> web.HTTPException:
        self.dropped += 1
        return web.HTTPForbidden(text=reason)

    async def _file(self, request: web.Request) -> web.StreamResponse:
        if not (path := self._files.get("/index.html" if request.path == "/" else request.path)):
            raise web.HTTPNotFound
        return web.FileResponse(path)

    async def _converse(self, request: web.Request) -> web.StreamResponse:
        if self.visitors >= MAX_VISITORS:
            raise self._refusal(f"{MAX_VISITORS} pages are open already. Close one.")
        line = web.WebSocketResponse(max_msg_size=MAX_MESSAGE_BYTES, heartbeat=10, compress=False)
        await line.prepare(request)
        if connection := request.get_extra_info("socket"):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
        visitor, budget = next(self._numbers), Budget(MESSAGES_A_SECOND)
        self._news[visitor] = asyncio.Event()
        telling = asyncio.create_task(self._tell(line, visitor))
        try:
            async for message in line:
                now = time.monotonic()
                has_room = budget.allows(now) and len(self.heard) < MAX_WAITING
                if has_room and message.type is WSMsgType.TEXT:
                    self._hear(Heard(visitor, message.data, now))
                else:
                    self.dropped += 1
                    await asyncio.sleep(0.001)  # so a flood takes little time from the others
        finally:
            telling.cancel()
            del self._news[visitor]
            self._hear(Heard(visitor, None, time.monotonic()))
        return line

    def _hear(self, heard: Heard) -> None:
        self.heard.append(heard)
        self._wake()

    async def _tell(self, line: web.WebSocketResponse, visitor: int) -> None:
        told: dict[str, str | bytes] = {}
        with suppress(ConnectionError):
            await line.send_json({"visitor": visitor})
            while True:
                self._news[visitor].clear()
                for channel in self._shown:
                    if (content := self._shown[channel]) is not told.get(channel):
                        told[channel] = content
                        if isinstance(content, str):
                            await line.send_str(content)
                        else:
                            await line.send_bytes(content)
                await self._news[visitor].wait()
