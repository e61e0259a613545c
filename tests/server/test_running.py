"""Starting, overload, the log, and stopping."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
from aiohttp import web
from serving import BEARER, ENDS, TOKEN, ask, connect, features, raw, wait_until

import procab
from procab.server import forecasts, limits, routes
from procab.server.responses import RefusalError
from procab.server.workers import Workers


def is_listening(server):
    try:
        connect(server).close()
    except ConnectionError:
        return False
    return True


def test_a_server_listens_on_loopback_until_it_is_closed(start, model):
    server = start(model)
    assert server.url.startswith("http://127.0.0.1:")
    assert ask(server, "/api/health").json() == {"status": "ok"}
    assert ask(server, "/api/nothing").json()["code"] == "InvalidUrl"
    server.close()
    server.wait()


def test_a_port_that_is_taken_is_named(run, model_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = run("serve", model_file, "--port", port, status=1).stderr
    assert f"port {port}" in message
    assert "--port" in message


def test_the_token_comes_from_a_file_or_a_variable(run, model_file, tmp_path, monkeypatch):
    assert "cannot be read" in run("serve", model_file, "--token-file", TOKEN, status=1).stderr
    (tmp_path / "token").write_text("\n")
    options = "serve", model_file, "--port", 0
    assert "at least 16" in run(*options, "--token-file", tmp_path / "token", status=1).stderr
    monkeypatch.setenv("PROCAB_TOKEN", "")
    assert "at least 16" in run(*options, status=1).stderr


def test_under_overload_requests_are_shed_and_then_answered_again(server, monkeypatch):
    release = threading.Event()
    answer = routes._answer_together

    def slow_answer(*arguments):
        release.wait(120)
        return answer(*arguments)

    monkeypatch.setattr(routes, "_answer_together", slow_answer)
    monkeypatch.setattr(limits, "MAX_REQUESTS_UNDER_WAY", 3)
    monkeypatch.setattr(limits, "MAX_WAIT_S", 3600)
    with ThreadPoolExecutor(8) as clients:
        asked = [clients.submit(ask, server, "/api/route", ENDS) for _ in range(8)]
        wait_until(lambda: sum(each.done() for each in asked) == 5)
        shed = [each.result() for each in asked if each.done()]
        release.set()
    assert {(each.status_code, each.headers["Retry-After"]) for each in shed} == {(503, "1")}
    assert sum(each.result().ok for each in asked) == 3
    assert features(ask(server, "/api/route", ENDS))


@pytest.mark.parametrize("method", ["run", "run_batched"])
def test_work_is_shed_on_time_while_the_threads_are_busy(method, monkeypatch):
    began, release = threading.Event(), threading.Event()

    def hold(item):
        began.set()
        release.wait(120)
        return item

    async def ask_thrice():
        run = partial(getattr(Workers(1), method), hold)
        first = asyncio.create_task(run("a"))
        await asyncio.to_thread(began.wait, 120)
        with monkeypatch.context() as patch:
            patch.setattr(limits, "MAX_WAIT_S", 0.01)
            with pytest.raises(RefusalError, match="too much to do"):
                await run("b")
        assert not first.done()
        release.set()
        return await first, await run("c")

    assert asyncio.run(ask_thrice()) == ("a", "c")


def test_a_small_request_does_not_wait_for_a_large_one(start, model, monkeypatch):
    began, release = threading.Event(), threading.Event()

    def hold(*arguments):
        began.set()
        return release.wait(120)

    monkeypatch.setattr(forecasts, "_answer_trips", hold)
    server = start(model, jobs=1)
    with ThreadPoolExecutor(1) as client:
        large = client.submit(ask, server, "/api/turn", {"fixes": [{"lat": 36, "lon": -40}] * 999})
        assert began.wait(120)
        small = ask(server, "/nearest/v1/car/-40,36")
        release.set()
    assert small.ok
    assert large.result().json() is True


def test_a_deep_path_does_not_reach_the_router(server, monkeypatch):
    monkeypatch.delattr(web.UrlDispatcher, "resolve")
    assert ask(server, "/a/v1" + "/" * 60_000).status_code == 404
    assert ask(server, "/", headers={"Host": "other.example"}).status_code == 403


def test_a_body_that_does_not_arrive_is_given_up(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODY_WAIT_S", 0.01)
    assert b" 408 " in raw(server, b"POST /api/route HTTP/1.0\r\nContent-Length: 9\r\n\r\n{")


def test_items_that_wait_together_are_one_batch_and_fail_alone():
    batches = []

    def invert(items, scale):
        batches.append(items)
        return [RefusalError(400, "", "") if item < 0 else scale / item for item in items]

    async def ask_together():
        workers = Workers(1)
        calls = [workers.run_batched(invert, item, 8) for item in (1, 0, 4, -1)]
        return await asyncio.gather(*calls, return_exceptions=True)

    first, second, third, fourth = asyncio.run(ask_together())
    assert batches[0] == [1, 0, 4, -1]
    assert (first, type(second), third, type(fourth)) == (8, ZeroDivisionError, 2, RefusalError)


def test_a_failure_is_logged_without_the_request(server, monkeypatch, caplog):
    def fail(questions, *settings):
        raise ValueError(questions)

    monkeypatch.setattr(routes, "_answer_together", fail)
    response = ask(server, "/api/route", params=ENDS)
    assert response.json()["code"] == "InternalError"
    assert "ValueError" in caplog.text
    assert "36.004" not in caplog.text + response.text


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_the_command_logs_no_request_and_on_sigterm_finishes_those_under_way(model_file, tmp_path):
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    command = [sys.executable, "-m", "procab", "serve", model_file, "--port", "0"]
    command += ["--token-file", tmp_path / "token"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, cwd=tmp_path, **streams) as process:
        try:
            server = SimpleNamespace(url=process.stdout.readline().strip())
            expected = features(ask(server, "/api/route", params=ENDS))
            assert ask(server, "/api/route", ENDS | {"vehicle": "36.004"}, headers=BEARER).ok
            for target in (b"/api/36.004 nonsense", b"/route/v1/car/36.004" + b";1,1" * 40_000):
                assert b" 400 " in raw(server, b"GET %b HTTP/1.1\r\n\r\n" % target)

            body = json.dumps(ENDS).encode()
            head = b"POST /api/route HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            with connect(server) as connection, connection.makefile("rb") as answer:
                connection.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
                assert b" 100 " in answer.readline()
                process.send_signal(signal.SIGTERM)
                wait_until(lambda: not is_listening(server))
                connection.sendall(body)
                assert json.loads(answer.read().splitlines()[-1])["features"] == expected
            output, messages = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, output) == (0, "")
    assert "Stopping" in messages
    assert "36.004" not in messages
    assert TOKEN not in messages


def test_a_missing_model_is_an_error(tmp_path):
    with pytest.raises(procab.InputError):
        procab.serve(tmp_path / "none.procab", port=0)
