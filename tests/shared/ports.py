"""Ports for servers that must be told their port before they start. Each suite that needs this has a link to it.

A port that is found free and let go may be given to another suite before a slow server has taken it, and the test
would then talk to a stranger. So the port stays bound, and does not listen. Linux then gives it to nobody who asks for
any port, refuses connections to it, and lets a server that names it listen there.
"""

import atexit
import socket


def reserve():
    """A socket that keeps its port for as long as it is open."""
    holder = socket.socket()
    # A server sets one of these or the other.
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        holder.setsockopt(socket.SOL_SOCKET, option, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def free_port():
    """One that is kept until this program ends."""
    holder = reserve()
    atexit.register(holder.close)
    return holder.getsockname()[1]
