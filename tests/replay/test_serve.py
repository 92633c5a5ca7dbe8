"""everprof serve, as a client sees it. tests/full/browser has its page."""

import gzip
import json
import os
import re
import shutil
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import NOBODY, contents, need_root, wait_until
from support.histories import History, build
from support.pages import serve


@pytest.fixture(scope="module")
def server(module_lab):
    history = History(module_lab)
    history.start(build(module_lab))
    history.live(3).store()
    return serve(module_lab)


def facts(reply):
    """The JSON at the start of a packet."""
    assert reply.status == 200, reply.body
    return json.loads(gzip.decompress(reply.body).partition(b"\0")[0])


def source_of(server):
    (listing,) = facts(server.get("/api/code?function=f0"))["listings"]
    return str(listing["files"])


def test_reports_are_those_of_the_command_and_change_nothing(module_lab, server):
    before = contents(module_lab.db)
    questions = {
        "": [],
        "by=symbol&app=serv*&since=-9000d": "--by symbol --app serv* --since -9000d".split(),
        "callers&focus=f1&focus=f2&inline=0&format=json": "--callers --focus f1 --focus f2".split(),
    }
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(server.get, [f"/api/report?{query}" for query in [*questions] * 2])
    printed = [module_lab.everprof("report", *o, "--format", "json") for o in questions.values()]
    assert [reply.body.decode() for reply in replies] == [done.stdout for done in printed] * 2
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=\w{32}", server.address)
    assert contents(module_lab.db) == before


def test_the_first_stacks_are_begun_when_the_page_is_sent(module_lab, server):
    """A child's page faults are added to the server's figures when it ends."""
    server = serve(module_lab)
    stat = Path(f"/proc/{server.process.pid}/stat")

    def faults_of_children():
        return int(stat.read_text().rpartition(")")[2].split()[8])

    before = faults_of_children()
    assert server.get("/").status == 200
    wait_until(lambda: faults_of_children() > before, "the query to end")
    opening = server.get("/api/opening")
    assert opening.body == server.get("/api/stacks").body == server.get("/api/opening").body
    assert facts(opening)["functions"]


def test_only_the_token_and_our_own_host_get_in(server):
    page = server.get(f"/?token={server.token}", {})
    cookie, _, attributes = page.headers["Set-Cookie"].partition(";")
    assert b"<title>" in page.body and "HttpOnly" in attributes and "SameSite=Strict" in attributes
    for path, headers, status in (
        ("/api/report", {"Cookie": cookie}, 200),
        ("/api/report", {"Cookie": cookie, "Host": "localhost:1"}, 200),
        ("/api/report", {"Cookie": cookie, "Host": "localhost.example"}, 403),
        ("/", {"Host": f"example.invalid:{server.port}"}, 403),
        ("/api/report", {}, 401),
        ("/api/report", {"Cookie": cookie[:-1]}, 401),
        ("/api/report", {"Authorization": f"Bearer {server.token}0"}, 401),
        (f"/api/report?token={server.token}", {}, 401),
        ("/?token=", {}, 401),
        ("/../MANIFEST", None, 404),
    ):
        assert server.get(path, headers).status == status, (path, headers)
    assert server.get("/api/report", method="DELETE").status == 405


@pytest.mark.parametrize(
    "query, said",
    [
        *[(f"report?{name}=db", "choices") for name in ("db", "debug-dir", "vmlinux", "help")],
        ("code?function=f0&source-dir=.", "choices"),
        ("report?by=symbl", "did you mean"),
        ("report?since=then", "neither a time nor a mark"),
        ("report?format=csv", "only in JSON"),
        ("report?total=perhaps", "total=1"),
        ("report?app=a%00b", "NUL"),
        ("report?limit", "empty"),
        ("table?base.by=colour", "unknown key"),
        ("heat", "at most 10 min"),
        ("code", "function=NAME"),
    ],
)
def test_a_wrong_option_is_explained(server, query, said):
    reply = server.get(f"/api/{query}")
    assert reply.status == 400 and said in str(reply.json())


def test_no_path_in_a_request_is_looked_up(module_lab, server):
    link = module_lab.dir / "link"
    link.symlink_to("server-1/server")
    assert module_lab.json("report", "--app", link)["samples"] == 3000
    assert server.get(f"/api/report?app={link}").json()["samples"] == 0


def test_a_query_that_is_too_large_is_refused(module_lab, server):
    small = serve(module_lab, "--max-memory", "1M")
    with ThreadPoolExecutor(3) as pool:
        for reply in pool.map(small.get, ["/api/report?callers"] * 3):
            assert reply.status == 413 and "--max-memory" in reply.json()["remedy"]
    assert not small.children() and small.get("/").status == 200


@pytest.mark.slow
def test_the_memory_of_a_worker_counts(lab):
    """A worker has to inflate this program's table of lines, to 300 MB."""
    program, lines = build(lab), lab.dir / "lines"
    lab.call("objcopy", "--dump-section", f".debug_line={lines}", program)
    lines.write_bytes(lines.read_bytes() + os.urandom(8 << 20))  # or it is refused as a bomb
    os.truncate(lines, 300 << 20)
    lab.call("objcopy", "--update-section", f".debug_line={lines}", program)
    lab.call("objcopy", "--compress-debug-sections", program)
    history = History(lab)
    history.start(program)
    history.live(1).store()
    server = serve(lab)
    assert server.get("/api/report?by=symbol").status == 200
    assert server.get("/api/report?by=line").status == 413


@pytest.mark.slow
def test_a_query_ends_when_its_client_leaves_and_the_server_outlives_it(module_lab, server):
    """A query for code waits for a debuginfod server of ours, which never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": str(module_lab.dir / "cache"),
        }
        waiting = serve(module_lab, env=env)
        source = module_lab.dir / "server-1/server.c"
        source.rename(module_lab.dir / "away.c")
        with socket.create_connection(("127.0.0.1", waiting.port)) as client:
            headers = f"Host: localhost\r\nAuthorization: Bearer {waiting.token}"
            client.sendall(f"GET /api/code?function=f0 HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            asked = silent.accept()[0]
            assert len(waiting.children()) == 1
        with asked:
            wait_until(lambda: not waiting.children(), "the cancellation")
        with ThreadPoolExecutor(1) as pool:
            reply = pool.submit(waiting.get, "/api/code?function=f0")
            with silent.accept()[0]:
                os.kill(*waiting.children(), 9)
        (module_lab.dir / "away.c").rename(source)
    assert reply.result().status == 500 and "ended early" in reply.result().json()["error"]
    assert waiting.get("/").status == 200


def test_root_is_given_up_and_a_source_needs_the_users_own_rights(lab):
    need_root()
    history = History(lab)
    history.start(build(lab))
    history.live(1).store()
    for copy in lab.db.glob("images/*/source*"):
        copy.unlink()
    (lab.dir / "private").mkdir(0o700)
    db = lab.db.rename(lab.dir / "private/db")
    server = serve(lab, "--db", db, env={"SUDO_UID": "12345"})
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert re.search(r"Uid:(\t12345){4}\n", status) and re.search(r"CapPrm:\t0+\n", status)
    assert "return x" in source_of(server)
    source = lab.dir / "server-1/server.c"
    source.chmod(0o640)  # the database's group may read it
    assert "return x" not in source_of(server) and "may not read" in source_of(server)
    os.chown(source, 12345, NOBODY)
    assert "return x" in source_of(server)


@pytest.mark.slow
def test_an_archive_over_tls(module_lab, server):
    lab = module_lab
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    lab.call(
        "openssl", *request.split(), "-subj", "/CN=a", "-addext", "subjectAltName=IP:127.0.0.1"
    )
    lab.everprof("archive", "--sources", "-o", "all.everprof")
    shutil.move(lab.dir / "server-1", lab.dir / "gone")
    options = "--db all.everprof --certificate cert --key key".split()
    secure = serve(lab, *options, trust=ssl.create_default_context(cafile=lab.dir / "cert"))
    assert (
        secure.address.startswith("https://") and "Secure" in secure.get("/").headers["Set-Cookie"]
    )
    assert secure.get("/api/report").json()["samples"] == 3000 and "return x" in source_of(secure)
    shutil.move(lab.dir / "gone", lab.dir / "server-1")


def test_what_cannot_be_served_says_why(module_lab, server):
    for options, status, said in (
        (["--listen", ":0"], 2, "--certificate"),
        (["--listen", f"127.0.0.1:{server.port}"], 1, "in use"),
        (["--listen", "127.0.0.1:0", "--db", "none"], 1, "none"),
        (["--user", "root"], 2, "root"),
        (["--user", "no such"], 2, "user"),
        (["--max-memory", "300"], 2, "unit"),
    ):
        assert said in module_lab.everprof("serve", *options, status=status, timeout=60).stderr
