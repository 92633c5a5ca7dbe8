"""The sites in tests/programs/web, under real servers. They listen on a socket file."""

import contextlib
import shutil
import socket
import threading
from pathlib import Path
from typing import Iterator

from harness import TOP, wait_until

NGINX = """daemon off; user root; pid {0}/nginx.pid; error_log stderr; events {{}}
http {{ access_log off; server {{ listen unix:{0}/http; location / {{
    include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME {0}/index.php;
    fastcgi_pass unix:{0}/fpm; }} }} }}
"""
FPM = """[global]
error_log = /dev/null
[shop]
user = nobody
group = nogroup
listen = {0}/fpm
pm = static
pm.max_children = 3
pm.max_requests = 200
php_admin_value[opcache.file_update_protection] = 0
"""


def install(place: Path) -> dict[str, list[list[str]]]:
    """Gives the commands that start each server. Run them in `place`."""
    for file in (TOP / "tests/programs/web").iterdir():
        shutil.copy(file, place)
    (place / "nginx.conf").write_text(NGINX.format(place))
    (place / "fpm.conf").write_text(FPM.format(place))
    fpm = next(Path("/usr/sbin").glob("php-fpm*"))
    commands = {
        "gunicorn": [
            f"/usr/bin/gunicorn -b unix:{place}/http -w 2 --threads 2 --preload shop_site"
        ],
        "uwsgi": [
            f"uwsgi-core --plugin python3 --http-socket {place}/http -L -M -p 2 -w shop_site"
        ],
        "puma": [f"puma -q -e production -b unix://{place}/http -w 2 -t 2:2 --preload"],
        "fpm": [
            f"{fpm} -F -y {place}/fpm.conf",
            f"/usr/sbin/nginx -e stderr -c {place}/nginx.conf",
        ],
    }
    return {name: [line.split() for line in lines] for name, lines in commands.items()}


def fetch(place: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
        connection.connect(str(place / "http"))
        connection.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
        return b"<td>33.00</td>" in connection.makefile("rb").read()
    return False


@contextlib.contextmanager
def visitor(place: Path) -> Iterator[None]:
    """Fetches the page again and again."""
    done = threading.Event()

    def visit() -> None:
        while not done.is_set():
            fetch(place)

    wait_until(lambda: fetch(place), "the server")
    thread = threading.Thread(target=visit)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
