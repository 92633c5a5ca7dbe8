"""As much of ClickHouse's HTTP interface as Everprof uses, in front of chDB, on loopback.

Its arguments are a port, and a directory that has config.xml."""

import email
import gzip
import http.server
import sys
import urllib.parse
from pathlib import Path

import chdb

PORT, DIRECTORY = int(sys.argv[1]), Path(sys.argv[2])
DATABASE = f"{DIRECTORY}/data?config-file={DIRECTORY}/config.xml"
OF_HTTP = ("query", "query_id", "database", "wait_end_of_query")


def insert(connection, statement, rows):
    (DIRECTORY / "rows").write_bytes(rows)
    head = statement.removesuffix(" FORMAT RowBinary")
    connection.query(f"{head} FROM INFILE '{DIRECTORY}/rows' FORMAT RowBinary")


def attach(connection, parameters, content_type, body):
    """Each part of the form is a temporary table."""
    boundary = email.message_from_string(f"Content-Type: {content_type}").get_boundary()
    for part in (b"\r\n" + body).split(f"\r\n--{boundary}".encode())[1:-1]:
        headers, _, rows = part.partition(b"\r\n\r\n")
        name = headers.split(b'"')[1].decode()
        assert parameters.pop(f"{name}_format") == "RowBinary"
        connection.query(f"CREATE TEMPORARY TABLE {name} ({parameters.pop(f'{name}_structure')})")
        if rows:
            insert(connection, f"INSERT INTO {name}", rows)


def answer(connection, parameters, headers, body):
    if "query" not in parameters:
        return connection.query(body.decode(), "TSV").bytes()
    query = parameters["query"]
    if "database" in parameters:
        connection.query(f"USE `{parameters['database']}`")
    if "multipart" in headers.get("Content-Type", ""):
        attach(connection, parameters, headers["Content-Type"], body)
    settings = [f"{name} = '{value}'" for name, value in parameters.items() if name not in OF_HTTP]
    connection.query(f"SET {', '.join([*settings, 'insert_keeper_max_retries = 0'])}")
    if headers["Content-Encoding"] != "gzip":
        return connection.query(query, "RowBinary").bytes()
    insert(connection, query, gzip.decompress(body))
    return b""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        parameters = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        connection = chdb.connect(DATABASE)
        try:
            status, reply = 200, answer(connection, parameters, self.headers, body)
        except RuntimeError as error:
            status, reply = 500, str(error).encode()
        finally:
            connection.close()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


keeps_it_running = chdb.connect(DATABASE)
http.server.HTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
