"""A PostgreSQL server of the tests' own, on loopback, and a proxy that can cut a process off from it.

`server.py COMMAND…` runs the command with PAWL_TEST_POSTGRES naming a new server.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from ports import free_port


def program(name):
    """Debian keeps the server's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    path = found[-1] if found else shutil.which(name)
    if path is None:
        sys.exit(f"PostgreSQL's {name} is not installed")
    return str(path)


class Server:
    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="pawl-postgres-"))
        self.data = self.folder / "data"
        self.port = free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        self.own(self.folder)
        # A language's collation shows up any order that is not by bytes.
        self.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", *self.collation())
        place = ["listen_addresses='127.0.0.1'", f"port={self.port}", "unix_socket_directories=''"]
        self.configure(*place, "max_connections=200", *settings)

    @staticmethod
    def collation():
        usage = subprocess.run([program("initdb"), "--help"], capture_output=True, text=True, check=True).stdout
        return ["--locale=C", "--locale-provider=icu", "--icu-locale=en"] if "--icu-locale" in usage else []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    @staticmethod
    def own(path):
        """The server refuses to run as root."""
        if os.geteuid() == 0:
            shutil.chown(path, "postgres")

    def run(self, name, *args):
        user = "postgres" if os.geteuid() == 0 else None
        command = [program(name), "-D", str(self.data), *args]
        subprocess.run(command, cwd=self.folder, user=user, stdout=subprocess.DEVNULL, check=True)

    def configure(self, *settings):
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{setting}\n" for setting in settings)

    def start(self):
        self.run("pg_ctl", "-l", str(self.folder / "log"), "-w", "-t", "300", "start")

    def stop(self, mode="fast"):
        """`immediate` is a crash: the next start recovers from the log."""
        self.run("pg_ctl", "-m", mode, "-w", "-t", "300", "stop")

    def sql(self, text):
        command = [program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", self.url]
        return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


class Proxy:
    def __init__(self, server):
        self.server, self.listener = server, socket.create_server(("127.0.0.1", 0))
        self.url = server.url.replace(f":{server.port}/", f":{self.listener.getsockname()[1]}/")
        self.sockets, self.refusing, self.flowing = set(), False, threading.Event()
        self.flowing.set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            client, _ = self.listener.accept()
            threading.Thread(target=self.connect, args=(client,), daemon=True).start()

    def connect(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as server:
            self.sockets |= {client, server}
            if not self.refusing:
                back = threading.Thread(target=self.carry, args=(server, client), daemon=True)
                back.start()
                self.carry(client, server)
                back.join()
            self.sockets -= {client, server}

    def carry(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(1 << 16):
                self.flowing.wait()
                sink.sendall(chunk)
        self.flowing.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        """Closes every connection, and each new one."""
        self.refusing = True
        self.drop()

    def drop(self):
        """Closes the connections that there are."""
        for end in list(self.sockets):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """Holds back all that is sent, and delivers it late."""
        self.flowing.clear()

    def restore(self):
        self.refusing = False
        self.flowing.set()


if __name__ == "__main__":
    with Server() as running:
        status = subprocess.run(sys.argv[1:], env=os.environ | {"PAWL_TEST_POSTGRES": running.url}, check=False)
    sys.exit(status.returncode)
