"""Give each question an errand, and abandon it when the client hangs up or the server stops."""

import asyncio
from contextlib import suppress

from anyio.to_thread import current_default_thread_limiter
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trifact_service.common.errand import CURRENT, Abandoned, Errand, Turns
from trifact_service.common.records import NOTE

# A question waits for its turn in a thread, and a status call must still find one.
_THREADS = 2000


class Errands:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._turns = app, Turns()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET":
            await self._app(scope, receive, send)
            return
        current_default_thread_limiter().total_tokens = _THREADS
        errand, has_gone = Errand(self._turns), asyncio.Event()

        async def listen() -> None:
            with suppress(Exception):  # such as a body past the limit
                while (await receive())["type"] != "http.disconnect":
                    pass
            errand.abandon()
            has_gone.set()

        unread: list[Message] = [{"type": "http.request", "body": b""}]

        async def receive_end() -> Message:
            if unread:
                return unread.pop()
            await has_gone.wait()
            return {"type": "http.disconnect"}

        async def send_with_note(message: Message) -> None:
            errand.step_aside()  # a slow reader of a stream must not hold the turn
            if message["type"] == "http.response.start" and errand.note:
                MutableHeaders(scope=message)[NOTE] = errand.note
            await send(message)

        listening, token = asyncio.create_task(listen()), CURRENT.set(errand)
        try:
            await self._app(scope, receive_end, send_with_note)
        except* Abandoned:
            pass
        finally:
            errand.abandon()
            listening.cancel()
            CURRENT.reset(token)
