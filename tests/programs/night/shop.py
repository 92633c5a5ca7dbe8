"""A shop for gunicorn. Each path runs one function; all but the first two are its faults."""

import json
import os
import re
import threading
import time

TAX_RULES = 40
stock = threading.Lock()
visits = []


def render_invoice():
    rows = [{"name": f"item {number}", "price": number / 3} for number in range(30)]
    for rule in range(TAX_RULES):
        for row in rows:
            row["tax"] = round(row["price"] * rule / 100, 2)
    return json.dumps(rows)


def list_products():
    return ",".join(sorted(str(number * 7919 % 1000) for number in range(2000)))


def export_ledger():
    return str(len(json.dumps([{"entry": number} for number in range(20000)], indent=1)))


def check_coupon():
    return str(bool(re.match(r"(a+)+$", "a" * 21 + "!")))


def reserve_stock():
    with stock:
        time.sleep(0.25)
    return "reserved"


def remember_visit():
    visits.append(b"x" * 1_000_000)
    return "remembered"


def write_audit():
    with open("audit.log", "wb", buffering=0) as log:
        for _ in range(100):
            log.write(b"x" * 4096)
            os.fsync(log.fileno())
    return "written"


def application(request, start):
    start("200 OK", [])
    return [globals()[request["PATH_INFO"][1:]]().encode()]
