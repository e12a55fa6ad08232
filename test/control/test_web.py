"""The page's server, on loopback."""

import asyncio
import socket
from contextlib import closing, contextmanager
from dataclasses import replace

import aiohttp
import pytest
from headsets import free_port

from mm_control import web
from mm_control.access import Access
from mm_control.motion_graph import MotionSettings
from mm_control.nodes.page import FILES
from mm_control.settings import Settings
from mm_perception.errors import InputError


@contextmanager
def serving(access):
    with closing(web.Server(access, FILES, lambda: None)) as server:
        yield server, access.url.partition("?")[0]


def visit(act):
    async def run():
        async with asyncio.timeout(30), aiohttp.ClientSession() as session:
            return await act(session)

    return asyncio.run(run())


def status(url, **headers):
    async def get(session):
        async with session.get(url, headers=headers, ssl=False) as response:
            return response.status

    return visit(get)


def test_by_default_it_is_on_loopback_alone():
    for settings in Settings.parse([]), MotionSettings.parse([]):
        with replace(settings.page, port=free_port()).listen() as listening:
            assert listening.getsockname()[0] == "127.0.0.1"
    assert MotionSettings.parse([]).vmc_host == "127.0.0.1"


def test_other_origins_host_names_and_files_are_refused():
    with serving(Access("127.0.0.1", free_port())) as (server, url):
        assert status(url) == status(url + "main.js", Origin=url[:-1]) == 200
        assert status(url + "socket", Origin="http://elsewhere.example") == 403
        assert status(url + "socket", Origin="http://127.0.0.1:1") == 403
        assert status(url, Host="elsewhere.example") == status(url, Host="192.0.2.1") == 403
        assert status(url + "web.py") == status(url + "..%2Fweb.py") == 404
        assert server.dropped == 4


def test_on_the_network_it_needs_tls_and_a_new_token(tmp_path):
    opened = Access("0.0.0.0", free_port())
    access = opened.secured(tmp_path)
    assert access.knows("192.0.2.1")
    assert not access.knows("elsewhere.example")
    with serving(replace(access, host="127.0.0.1")) as (_, url):
        assert url.startswith("https://")
        assert status(f"{url}?token={access.token}") == 200
        assert status(url) == status(url + "socket") == status(url + "?token=é") == 403
        with pytest.raises(aiohttp.ClientError):
            status(f"{url.replace('https', 'http')}?token={access.token}")
    assert opened.secured(tmp_path).token != access.token


def test_a_busy_port_or_a_bad_certificate_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="in use"):
        Access(*busy.getsockname()).secured(tmp_path)
    with pytest.raises(InputError, match="Cannot use the certificate"):
        Access("127.0.0.1", free_port(), __file__).secured(tmp_path)


def test_a_flood_and_an_oversized_message_are_dropped_and_counted_and_others_are_served():
    sent = web.MAX_WAITING + 100

    async def flood(session):
        async with session.ws_connect(url + "socket") as line:
            for _ in range(sent):
                await line.send_str("{}")
            while len(server.heard) + server.dropped < sent:
                await asyncio.sleep(0.01)
            await line.send_str(" " * 2 * web.MAX_MESSAGE_BYTES)
            while server.visitors:
                await asyncio.sleep(0.01)
        async with session.ws_connect(url + "socket") as line:
            return [await line.receive_str() for _ in range(2)]

    with serving(Access("127.0.0.1", free_port())) as (server, url):
        server.show("news", "old")
        server.show("news", "new")
        assert visit(flood) == ['{"visitor": 2}', "new"]
        assert sum(heard.text is not None for heard in server.heard) + server.dropped == sent + 1
        assert server.dropped > 100
