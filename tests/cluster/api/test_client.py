import traceback

import pytest

from fleet.cluster.api.credentials import read_credentials
from fleet.cluster.guests import connect
from fleet.errors import InputError, OutageError

GIVEN = {
    "PROXMOX_HOST": "pve.example",
    "PROXMOX_USER": "fleet@pve",
    "PROXMOX_TOKEN_ID": "bench",
    "PROXMOX_TOKEN_SECRET": "hush-hush",
}


@pytest.mark.parametrize(
    ("changed", "address"),
    [
        ({}, "pve.example:8006"),
        ({"PROXMOX_HOST": " https://pve.example:8007/#v1:0\r"}, "pve.example:8007"),
        ({"PROXMOX_PORT": "443"}, "pve.example:443"),
        ({"PROXMOX_HOST": "2001:db8::1"}, "[2001:db8::1]:8006"),
        ({"PROXMOX_USER": "", "PROXMOX_TOKEN_ID": "fleet@pve!bench"}, "pve.example:8006"),
    ],
)
def test_credentials_as_people_paste_them(changed, address):
    credentials = read_credentials(GIVEN | changed)
    assert (credentials.address, credentials.token) == (address, "fleet@pve!bench")
    assert "hush" not in repr(credentials)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HOST", "http://pve.example"),
        ("HOST", "https://fleet:hush-hush@pve.example"),
        ("PORT", "hush-hush"),
        ("USER", "hush-hush"),
        ("TOKEN_ID", "fleet@pve!bench=hush-hush"),
        ("TOKEN_ID", "hush-hush"),
        ("TOKEN_SECRET", "hush\nhush"),
        ("TOKEN_SECRET", ""),
        ("FINGERPRINT", "hush-hush"),
    ],
)
def test_a_bad_variable_is_named_but_not_quoted(name, value):
    with pytest.raises(InputError, match=f"PROXMOX_{name}") as caught:
        read_credentials(GIVEN | {f"PROXMOX_{name}": value})
    assert "hush" not in str(caught.value)


def test_an_untrusted_certificate_gets_no_request_and_its_fingerprint_can_be_pinned(proxmox, monkeypatch):
    monkeypatch.delenv("PROXMOX_CA_PATH")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(proxmox.ca_path))
    with pytest.raises(InputError, match=f"export PROXMOX_FINGERPRINT={proxmox.fingerprint}"):
        connect().get("version")
    assert not proxmox.requests
    monkeypatch.setenv("PROXMOX_FINGERPRINT", proxmox.fingerprint)
    assert connect().get("version")["release"] == "9.1"


def test_a_wrong_pin_outranks_a_trusted_authority(proxmox, monkeypatch):
    monkeypatch.setenv("PROXMOX_FINGERPRINT", "ab" * 32)
    with pytest.raises(InputError, match="not the one that PROXMOX_FINGERPRINT pins"):
        connect().get("version")
    assert not proxmox.requests


def test_an_unreadable_authority_is_bad_input(proxmox, monkeypatch, tmp_path):
    monkeypatch.setenv("PROXMOX_CA_PATH", str(tmp_path / "none.pem"))
    with pytest.raises(InputError, match="PROXMOX_CA_PATH"):
        connect()


def test_a_refused_token_is_bad_input_and_is_tried_once(proxmox, monkeypatch):
    monkeypatch.setenv("PROXMOX_TOKEN_SECRET", "hush-hush")
    with pytest.raises(InputError, match="refused the token fleet@pve!bench") as caught:
        connect().get("version")
    assert "hush" not in str(caught.value)
    assert len(proxmox.requests) == 1


def test_an_echoed_secret_is_hidden(proxmox, caplog):
    caplog.set_level("DEBUG", "fleet")
    proxmox.inject("error", "version", status=500, message=f"bad header {proxmox.secret}")
    with pytest.raises(OutageError, match=r"bad header \[secret\]") as caught:
        connect().get("version")
    assert proxmox.secret not in "".join(traceback.format_exception(caught.value))
    assert "GET /version with 500: bad header [secret]" in caplog.text


def test_a_read_is_tried_again_and_garbage_is_never_taken_for_data(proxmox):
    proxmox.inject("garbage", "version")
    assert connect().get("version")["release"] == "9.1"
    proxmox.inject("garbage", "version", times=None)
    with pytest.raises(OutageError, match="not Proxmox's"):
        connect().get("version")


def test_silence_is_an_outage(proxmox, monkeypatch):
    monkeypatch.setattr("fleet.cluster.api.client.READ_S", 0.1)
    proxmox.inject("delay", "version", seconds=0.5, times=None)
    with pytest.raises(OutageError, match="timed out"):
        connect().get("version")


@pytest.mark.parametrize("right", ["VM.Audit", "VM.Monitor", "VM.GuestAgent.Audit|VM.GuestAgent.Unrestricted"])
def test_an_agent_that_cannot_be_read_is_never_sent_to_the_sandboxes_pool(proxmox, right):
    proxmox.inject("error", "version", status=403, message=f"Permission check failed (/vms/200, {right})")
    with pytest.raises(OutageError, match="Grant that right") as caught:
        connect().get("version")
    assert "pool" not in str(caught.value)


def test_a_restricted_tag_is_not_fixed_with_a_right_on_the_whole_cluster(proxmox):
    refusal = "Permission check failed (/, Sys.Modify for modifying tag 'fleet-made')"
    proxmox.inject("error", "version", status=403, message=refusal)
    with pytest.raises(OutageError, match="User Tag Access"):
        connect().get("version")
