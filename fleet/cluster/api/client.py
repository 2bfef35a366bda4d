"""Requests to Proxmox, and waiting on its tasks."""

import logging
import threading
import time
from typing import Any

import requests
from proxmoxer import ProxmoxAPI, ResourceException

from fleet.cluster.api import tls
from fleet.cluster.api.credentials import Credentials
from fleet.cluster.api.errors import ProxmoxError, remedy
from fleet.cluster.waiting import polls
from fleet.errors import HostLost, InputError

_log = logging.getLogger(__name__)

CONNECT_S = 4
READ_S = 8  # A refused token is answered only after 3 s.
WRITE_S = 35  # A node gives up on another after 30 s.
TASK_S = 1800  # A full clone copies a whole disk.
SILENCE_S = 60


class Proxmox:
    """A client for the Proxmox API. Threads can share one."""

    def __init__(self, credentials: Credentials, read_tries: int = 2) -> None:
        self.credentials = credentials
        self._read_tries = read_tries
        self._adapter = tls.CheckingAdapter(credentials)
        self._local = threading.local()

    def get(self, path: str, /, **params: str | int) -> Any:
        for _ in range(self._read_tries - 1):
            try:
                return self._request("get", path, params)
            except ProxmoxError as error:
                if not error.unanswered:
                    raise
                time.sleep(0.2)
        return self._request("get", path, params)

    def write(self, method: str, path: str, params: dict[str, Any], give_up: threading.Event | None) -> None:
        """Send a write once and wait for its task, unless `give_up` is set. Only the guard calls this."""
        started = time.monotonic()
        _log.debug("%s /%s with %s", method.upper(), path, ", ".join(params) or "no parameters")
        answer = self._request(method, path, params)
        if isinstance(answer, str) and answer.startswith("UPID:"):
            self._wait_for_task(answer, give_up)
            _log.debug("Task %s took %.1f s", answer, time.monotonic() - started)

    def _wait_for_task(self, upid: str, give_up: threading.Event | None) -> None:
        fields = upid.split(":")
        node, task = fields[1], f"{fields[5]} of {fields[6]}"
        last_answer = time.monotonic()
        for _ in polls(TASK_S):
            if give_up and give_up.is_set():
                raise HostLost(f"Proxmox's task {task} was left to finish by itself.")
            try:
                state = self.get(f"nodes/{node}/tasks/{upid}/status")
            except ProxmoxError as error:
                if not error.unanswered or time.monotonic() - last_answer > SILENCE_S:
                    raise
                continue
            last_answer = time.monotonic()
            if state["status"] == "stopped":
                outcome = str(state.get("exitstatus", "no outcome"))
                if outcome == "OK" or outcome.startswith("WARNINGS"):
                    return
                raise self._error(f"Proxmox's task {task} failed", 200, outcome)
        raise self._error(f"Proxmox's task {task} has not ended", 200, f"still running after {TASK_S} s")

    def _request(self, method: str, path: str, params: dict[str, Any]) -> Any:
        api, who = self._api(), self.credentials
        api._store["session"].auth.timeout = (CONNECT_S, READ_S if method == "get" else WRITE_S)
        try:
            answer = getattr(api(path), method)(**params)
        except ResourceException as error:
            if error.status_code == 401:
                raise InputError(
                    f"Proxmox at {who.address} refused the token {who.token}. Check PROXMOX_USER, PROXMOX_TOKEN_ID "
                    "and PROXMOX_TOKEN_SECRET, and that the token has not expired."
                ) from None
            details = f" {error.errors}" if error.status_code == 400 and error.errors else ""
            what = f"Proxmox answered {method.upper()} /{path} with {error.status_code}"
            raise self._error(what, error.status_code, f"{error.content}{details}") from None
        except requests.TooManyRedirects:
            raise self._not_proxmox() from None
        except requests.RequestException as error:
            cause = _root_cause(error)
            untrusted = "CERTIFICATE_VERIFY_FAILED" in cause or "Fingerprints did not match" in cause
            if untrusted and (message := tls.refusal(who)):
                raise InputError(message) from None
            raise self._error(f"Proxmox at {who.address} did not answer", None, cause) from None
        except (KeyError, TypeError):  # proxmoxer found JSON with no `data` in it.
            raise self._not_proxmox() from None
        if isinstance(answer, dict) and isinstance(answer.get("errors"), bytes):
            raise self._not_proxmox()
        return answer

    def _api(self) -> Any:
        if not hasattr(self._local, "api"):
            who = self.credentials
            api = ProxmoxAPI(who.address, user=who.user, token_name=who.token_id, token_value=who.secret)
            # proxmoxer's session is private, but is the only place for a pinned certificate and a shared pool.
            session = api._store["session"]
            session.mount("https://", self._adapter)
            session.trust_env = False
            session.max_redirects = 0
            self._local.api = api
        return self._local.api

    def _not_proxmox(self) -> ProxmoxError:
        return self._error(
            f"The server at {self.credentials.address} did not answer", None, "its reply is not Proxmox's"
        )

    def _error(self, what: str, status: int | None, reason: str) -> ProxmoxError:
        reason = reason.replace(self.credentials.secret, "[secret]").strip().rstrip(".")[:500]
        _log.debug("%s: %s", what, reason)
        return ProxmoxError(f"{what}: {reason}. {remedy(status, reason)}", status, reason)


def _root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return str(error) or type(error).__name__
