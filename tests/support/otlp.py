"""OTLP profiles as plain rows, and a receiver whose answers a test chooses."""

import collections
import gzip
import http.server
import threading
import time
from types import SimpleNamespace

PROTOBUF = {"Content-Type": "application/x-protobuf"}

# The messages, with the names that their fields have in OTLP's JSON. A star marks a repeated field.
SCHEMA = {
    "request": {1: "*resourceProfiles resources", 2: "dictionary dictionary"},
    "resources": {1: "resource resource", 2: "*scopeProfiles scopes"},
    "resource": {1: "*attributes pair"},
    "pair": {1: "key text", 2: "value any"},
    "any": {1: "stringValue text", 3: "intValue number"},
    "scopes": {1: "scope scope", 2: "*profiles profile"},
    "scope": {1: "name text", 2: "version text"},
    "profile": {
        1: "sampleType type",
        2: "*samples sample",
        3: "timeUnixNano number",
        4: "durationNano number",
        5: "periodType type",
        6: "period number",
        7: "profileId bytes",
        11: "attributeIndices numbers",
    },
    "type": {1: "typeStrindex number", 2: "unitStrindex number"},
    "sample": {1: "stackIndex number", 2: "attributeIndices numbers", 4: "values numbers"},
    "dictionary": {
        1: "*mappingTable mapping",
        2: "*locationTable location",
        3: "*functionTable function",
        4: "*linkTable bytes",
        5: "*stringTable text",
        6: "*attributeTable attribute",
        7: "*stackTable stack",
    },
    "mapping": {
        2: "memoryLimit number",
        4: "filenameStrindex number",
        5: "attributeIndices numbers",
    },
    "location": {
        1: "mappingIndex number",
        2: "address number",
        3: "*lines line",
        4: "attributeIndices numbers",
    },
    "line": {1: "functionIndex number", 2: "line number"},
    "function": {
        1: "nameStrindex number",
        2: "systemNameStrindex number",
        3: "filenameStrindex number",
    },
    "attribute": {1: "keyStrindex number", 2: "value any"},
    "stack": {1: "locationIndices numbers"},
}


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def decode(data, kind="request"):
    if kind in ("number", "text", "bytes"):
        return data if kind == "number" else data.decode() if kind == "text" else data.hex()
    found, at = [] if kind == "numbers" else {}, 0
    while at < len(data):
        tag, at = varint(data, at)
        if kind == "numbers":
            found.append(tag)
            continue
        value, at = (8, at) if tag & 7 == 1 else varint(data, at)
        if tag & 7:
            value, at = data[at:][:value], at + value
        name, inner = SCHEMA[kind][tag >> 3].split()
        value = int.from_bytes(value, "little") if tag & 7 == 1 else decode(value, inner)
        if name.startswith("*"):
            found.setdefault(name[1:], []).append(value)
        else:
            found[name] = value
    return found


class Dictionary:
    def __init__(self, tables):
        self.tables = tables
        for name in ("mapping", "location", "function", "attribute", "stack", "string"):
            assert not tables[f"{name}Table"][0] or tables[f"{name}Table"][0] == {"value": {}}

    def get(self, table, index):
        return self.tables[f"{table}Table"][index]

    def text(self, message, name):
        return self.get("string", message.get(f"{name}Strindex", 0))

    def pairs(self, pairs):
        found = {}
        for pair in pairs:
            value = pair["value"]
            text = value.get("stringValue") or self.text(value, "stringValue")
            key = pair.get("key") or self.text(pair, "key")
            assert key not in found
            found[key] = int(value["intValue"]) if "intValue" in value else text
        return found

    def attributes(self, message):
        return self.pairs(self.get("attribute", at) for at in message.get("attributeIndices", []))

    def type(self, message):
        return f"{self.text(message, 'type')}/{self.text(message, 'unit')}"

    def frames(self, stack):
        """Innermost first, with a frame for each inlined function too."""
        for at in self.get("stack", stack)["locationIndices"]:
            location = self.get("location", at)
            mapping = self.get("mapping", location["mappingIndex"])
            assert int(location.get("address", 0)) < int(mapping["memoryLimit"])
            for line in location["lines"]:
                function = self.get("function", line["functionIndex"])
                yield SimpleNamespace(
                    name=self.text(function, "name"),
                    file=self.text(function, "filename") or None,
                    line=int(line.get("line", 0)) or None,
                    image=self.text(mapping, "filename"),
                    attributes={**self.attributes(location), **self.attributes(mapping)},
                )


def rows_of(messages, type="samples/count"):
    """One for each sample of the profiles of that type."""
    rows = []
    for message in messages:
        known = Dictionary(message["dictionary"])
        for resource in message.get("resourceProfiles", []):
            about = known.pairs(resource["resource"]["attributes"])
            for profile in (p for scope in resource["scopeProfiles"] for p in scope["profiles"]):
                if known.type(profile["sampleType"]) != type:
                    continue
                for sample in profile["samples"]:
                    (value,) = sample["values"]
                    row = SimpleNamespace(
                        value=int(value),
                        frames=list(known.frames(sample["stackIndex"])),
                        attributes={
                            **about,
                            **known.attributes(profile),
                            **known.attributes(sample),
                        },
                        time=int(profile["timeUnixNano"]),
                        duration=int(profile.get("durationNano", 0)),
                        period=(
                            int(profile.get("period", 0)),
                            known.type(profile.get("periodType", {})),
                        ),
                        id=profile["profileId"],
                    )
                    rows.append(row)
    return rows


def sums(rows, key):
    found = collections.Counter()
    for row in rows:
        found[key(row)] += row.value
    return dict(found)


def stack_of(row):
    return ";".join(frame.name for frame in reversed(row.frames))


def field(number, value):
    """Of a message in protobuf; the value is below 128, or that many bytes at most."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value


class Receiver:
    """`answer(request)` gives a status, headers and a body; or None, to accept the request."""

    def __init__(self, lab):
        self.lab, self.requests = lab, []
        self.answer = lambda request: None
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                receiver.serve(self)

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None  # a push that was killed has hung up
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        lab.exits.callback(server.server_close)
        lab.exits.callback(server.shutdown)
        lab.env["XDG_STATE_HOME"] = str(lab.dir / "state")
        self.url = f"otlp://127.0.0.1:{server.server_port}"

    def serve(self, handler):
        body = handler.rfile.read(int(handler.headers["Content-Length"]))
        if handler.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        request = SimpleNamespace(
            number=len(self.requests),
            path=handler.path,
            headers=handler.headers,
            body=body,
            time=time.monotonic(),
            is_kept=False,
        )
        self.requests.append(request)
        status, headers, answer = self.answer(request) or (200, PROTOBUF, b"")
        request.is_kept = status == 200
        handler.send_response(status)
        for name, value in {**headers, "Content-Length": len(answer)}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(answer)

    def push(self, *options, **how):
        return self.lab.everprof("push", "--to", self.url, *options, **how).stderr

    def rows(self, type="samples/count"):
        return rows_of([decode(each.body) for each in self.requests if each.is_kept], type)

    def total(self):
        return sum(row.value for row in self.rows())
