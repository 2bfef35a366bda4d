"""`tcp_connect.py HOST PORT CONNECT_S SILENCE_S`: ssh's ProxyCommand, which hands it a connected socket and exits.

The kernel ends that connection when data goes unacknowledged for SILENCE_S seconds, which ssh has no option for.
It runs for each login, so it imports only built-in modules: `socket` and `os` would double its time.
"""

import _socket
import posix
import sys


def fail(message: str) -> SystemExit:
    """With ControlPersist, ssh discards this program's standard error, so the message is written to ssh's own."""
    with open(f"/proc/{posix.getppid()}/fd/2", "a") as stderr:
        print(f"ssh: {message}", file=stderr)
    return SystemExit(1)


def connect(host: str, port: int, seconds: float) -> _socket.socket:
    try:
        addresses = _socket.getaddrinfo(host.encode(), port, 0, _socket.SOCK_STREAM)
    except OSError as error:
        raise fail(f"Could not resolve hostname {host}: {error.strerror}") from None
    for family, kind, protocol, _, address in addresses:
        try:
            connection = _socket.socket(family, kind, protocol)
            connection.settimeout(seconds or None)
            connection.connect(address)
        except OSError as error:
            cause = error.strerror or "Connection timed out"
        else:
            connection.settimeout(None)
            return connection
    raise fail(f"connect to host {host} port {port}: {cause}")


def main(host: str, port: str, connect_s: str, silence_s: str) -> None:
    connection = connect(host, int(port), float(connect_s))
    connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_USER_TIMEOUT, int(silence_s) * 1000)
    descriptor = connection.fileno().to_bytes(4, sys.byteorder)
    _socket.socket(fileno=1).sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])


if __name__ == "__main__":
    main(*sys.argv[1:])
