"""A loopback proxy that makes a server seem farther away: proxy.py PORT SERVER_PORT ROUND_TRIP_MS."""

import contextlib
import queue
import socket
import sys
import threading
import time


def _carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Bytes are delayed but not held back by those before them, as on a long wire."""
    wire: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def receive() -> None:
        with contextlib.suppress(ConnectionError):
            while data := source.recv(1 << 18):
                wire.put((time.monotonic() + delay, data))
        wire.put((0, b""))

    def deliver() -> None:
        with contextlib.suppress(OSError):
            for due, data in iter(wire.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for loop in (receive, deliver):
        threading.Thread(target=loop, daemon=True).start()


def main() -> None:
    port, server_port, one_way = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]) / 2000
    listener = socket.create_server(("127.0.0.1", port))
    print("listening", flush=True)
    while True:
        client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", server_port))
        _carry(client, server, one_way)
        _carry(server, client, one_way)


if __name__ == "__main__":
    main()
