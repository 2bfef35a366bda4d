"""The wire: TLS, authentication, Proxmox's way of reporting errors, the request log and the control route."""

import json
import os
import socket
import socketserver
import tempfile
import threading
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.proxmox import tls
from tests.support.proxmox.cluster import Cluster
from tests.support.proxmox.model import ApiError
from tests.support.proxmox.routes import resolve

LOG_VARIABLE = "PVE_REQUEST_LOG"


@dataclass
class Request:
    method: str
    path: str  # Without /api2/json.
    params: dict  # As sent: all text.
    operation: str | None  # The route's name.
    vmid: int | None  # The guest acted on; for a clone, the new one.
    status: int | None = None


class StandIn(Cluster):
    """A cluster that is served while inside `with`.

    Requests are also appended to the file that PVE_REQUEST_LOG names, to be checked against the real API's schema.
    Tests that send malformed requests on purpose turn that off with `audited = False`.
    """

    def __init__(self, backend=None, timing=None, *, host="127.0.0.1", port=0, folder=None):
        super().__init__(backend, timing)
        self.host, self.port = host, port
        self.secret = str(uuid.uuid4())
        self.requests = []
        self.audited = True
        calls = ("inject", "clear_faults", "lock", "unlock", "hold_config_file", "set_offline", "sample", "address")
        self.controls = {name: getattr(self, name) for name in (*calls, "running", "wait_for_tasks")}
        self.controls["slow_mounts"] = lambda: self.slow_mounts
        self.controls["requests"] = lambda: [asdict(request) for request in self.requests]
        self._log = os.environ.get(LOG_VARIABLE)
        self._folder = tempfile.TemporaryDirectory(prefix="pve-", dir=folder)
        self.ca_path = Path(self._folder.name, "ca.pem")

    def __enter__(self):
        self._server = _Server((self.host, self.port), _Handler)
        self._server.context, self.fingerprint = tls.issue(self.ca_path.parent, self.host)
        self._server.stand_in, self._server.connections = self, set()
        self.port = self._server.server_address[1]
        threading.Thread(target=self._serve, daemon=True).start()
        threading.Thread(target=self._keep_sampling, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        for connection in (self._server.socket, *self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._server.server_close()
        self._folder.cleanup()

    @property
    def env(self):
        return {
            "PROXMOX_HOST": self.host,
            "PROXMOX_PORT": str(self.port),
            "PROXMOX_USER": self.user,
            "PROXMOX_TOKEN_ID": self.token_id,
            "PROXMOX_TOKEN_SECRET": self.secret,
            "PROXMOX_CA_PATH": str(self.ca_path),
        }

    def writes(self, *vmids):
        """The requests that could change something: all of them, or those aimed at these guests."""
        return [r for r in self.requests if r.method != "GET" and (not vmids or r.vmid in vmids)]

    def _serve(self):
        # Closing the socket ends this at once, where serve_forever would cost every test a polling interval.
        with suppress(OSError):
            while True:
                self._server.process_request(*self._server.get_request())

    def _keep_sampling(self):
        while not self.closing.wait(self.timing.sample):
            self.sample()

    def record(self, request):
        self.requests.append(request)
        if self._log and self.audited:
            with open(self._log, "ab", buffering=0) as log:  # One appending write, so processes can share the file.
                log.write(json.dumps(asdict(request)).encode() + b"\n")


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 256

    def finish_request(self, request, client_address):
        # Clients that distrust the certificate or give up waiting are expected.
        with suppress(OSError), self.context.wrap_socket(request, server_side=True) as connection:
            self.connections.add(connection)
            try:
                super().finish_request(connection, client_address)
            finally:
                self.connections.discard(connection)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def serve(self):
        pve, url = self.server.stand_in, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        known = self.headers.get("Authorization") == f"PVEAPIToken={pve.authid}={pve.secret}"
        if known and url.path.startswith("/control/"):
            return self.control(pve.controls, url.path.removeprefix("/control/"), json.loads(body))
        sent = dict(parse_qsl(url.query, keep_blank_values=True))
        if body and "json" in self.headers.get("Content-Type", ""):
            sent |= {
                key: str(int(value) if isinstance(value, bool) else value) for key, value in json.loads(body).items()
            }
        else:
            sent |= parse_qsl(body, keep_blank_values=True)
        path = url.path.removeprefix("/api2/json").rstrip("/")
        route, path_values = resolve(pve, self.command, path)
        vmid = (sent | path_values).get("newid", (sent | path_values).get("vmid", ""))
        request = Request(
            self.command, unquote(path), sent, route and route.name, int(vmid) if vmid.isdigit() else None
        )
        pve.record(request)
        try:
            if not known:
                pve.closing.wait(pve.timing.refusal)
                raise ApiError("Authentication failed!" if "Authorization" in self.headers else "No ticket", 401)
            if route is None:
                raise ApiError(f"Method '{self.command} {path}' not implemented", 501)
            if body and self.command == "DELETE":
                raise ApiError("Unexpected content for method 'DELETE'", 501)
            status, reason, content = 200, "OK", self.answer(pve, route, path_values, request)
        except ApiError as error:
            status, reason, content = error.status, error.reason, _error_body(pve, error)
        request.status = status
        return self.reply(status, reason, content)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def answer(self, pve, route, path_values, request):
        def fault(kind):
            return pve.faults.take(kind, route.name, [request.vmid])

        if found := fault("delay"):
            pve.closing.wait(found.seconds)
        if found := fault("error"):
            raise ApiError(found.message, found.status)
        if fault("garbage"):
            return b"<html><body>Please sign in to this network</body></html>"
        if found := fault("timeout"):
            if found.applied:
                with suppress(ApiError):
                    route.call(pve, path_values, request.params)
            pve.closing.wait(found.seconds)
            raise ApiError("Connection timed out", 596)
        return json.dumps({"data": route.call(pve, path_values, request.params)}).encode()

    def control(self, controls, name, call):
        try:
            self.reply(200, "OK", json.dumps(controls[name](*call["args"], **call["options"])).encode())
        except Exception as error:
            self.reply(400, "Control failed", f"{name}: {error!r}".encode())

    def reply(self, status, reason, content):
        self.send_response(status, reason.partition("\n")[0].encode("ascii", "replace").decode())
        self.send_header("Content-Type", "application/json;charset=UTF-8")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def _error_body(pve, error):
    if error.status in (401, 595, 596):
        return b""
    body = {"data": None} | ({"errors": error.errors} if error.errors else {})
    return json.dumps(body | ({"message": error.reason + "\n"} if pve.version >= (8, 4) else {})).encode()
