from serving import ask


def test_a_server_listens_on_loopback(server, public):
    for running in (server, public):
        assert running.url.startswith("http://127.0.0.1:")
        assert ask(running, "/api/health").json() == {"status": "ok"}
    assert ask(server, "/api/nothing").json()["code"] == "InvalidUrl"
