"""A loopback TCP proxy that cuts connections."""

import contextlib
import socket
import threading


class Proxy:
    """Forwards to `target`, and cuts each connection once it has carried `cut_after` bytes one way.

    `on_cut` runs just before each cut. `carried` counts the bytes sent "up" and "down".
    """

    def __init__(self, target, cut_after=float("inf"), on_cut=lambda: None):
        host, port = target.rsplit(":", 1)
        self._target = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lock = threading.Lock()
        self._on_cut = on_cut
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.cut_after = cut_after
        self.carried = {"up": 0, "down": 0}
        self.cuts = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            down = threading.Thread(target=self._pump, args=(server, client, "down"), daemon=True)
            down.start()
            self._pump(client, server, "up")
            down.join()

    def _pump(self, source, sink, way):
        count = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                count += len(data)
                with self._lock:
                    if count > self.cut_after:
                        self.cuts += 1
                        self._on_cut()
                        break
                    self.carried[way] += len(data)
                sink.sendall(data)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
