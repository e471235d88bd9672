"""A small app for tests of the proxy. `echo_app.install` makes a template of it."""

import asyncio
import hashlib
import json
import os
from urllib.parse import parse_qsl

import uvicorn

progress = {"sent": 0, "streams": 0}
next_event = asyncio.Queue()


async def app(scope, receive, send):
    if scope["type"] == "websocket":
        return await echo_messages(scope, receive, send)
    query = parse_qsl(scope["query_string"].decode())
    headers = {name.decode(): value.decode() for name, value in scope["headers"]}
    page = scope["path"].rpartition("/")[2]
    status = 302 if "location" in dict(query) else 200
    if token := os.environ.get("TOKEN"):
        status = status if headers.get("authorization") == f"Bearer {token}" else 401
    if "REDIRECT" in os.environ:
        status, page, query = 302, "headers", [("location", os.environ["REDIRECT"])]
    wanted = [(name.encode(), value.encode()) for name, value in query if page == "headers"]
    digest, more = hashlib.sha256(), True
    while more:
        message = await receive()
        digest.update(message.get("body", b""))
        more = message.get("more_body")
    await send({"type": "http.response.start", "status": status, "headers": wanted})

    async def write(body):
        await send({"type": "http.response.body", "body": body, "more_body": True})

    async def stream():
        while page == "events":
            await write(await next_event.get())
        for _ in range(int(dict(query)["mebibytes"])):
            await write(bytes(1024**2))
            progress["sent"] += 1

    if page in ("events", "zeros"):
        progress["streams"] += 1
        tasks = [asyncio.create_task(stream()), asyncio.create_task(receive())]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        tasks[0].cancel()
        progress["streams"] -= 1
    elif page == "event":
        next_event.put_nowait(scope["query_string"] + b"\n")
    elif page == "crash":
        await write(b"the first half")
        raise SystemExit
    else:
        seen = {"path": scope["raw_path"].decode(), "headers": headers, "body": digest.hexdigest()}
        await write(json.dumps(seen | progress | {"variables": dict(os.environ)}).encode())
    return await send({"type": "http.response.body"})


async def echo_messages(scope, receive, send):
    await receive()
    if scope["path"].endswith("refused"):
        return await send({"type": "websocket.close"})
    await send({"type": "websocket.accept", "subprotocol": (scope["subprotocols"] or [None])[-1]})
    while (message := await receive())["type"] == "websocket.receive":
        if message.get("text") == "close":
            return await send({"type": "websocket.close", "code": 4242, "reason": "as asked"})
        await send(message | {"type": "websocket.send"})
    return None


if __name__ == "__main__":
    place = {"uds": os.environ.get("socket"), "port": int(os.environ.get("port", 0))}  # noqa: SIM112
    uvicorn.run(app, **place, lifespan="off", log_level="warning", ws_max_size=2**27)
