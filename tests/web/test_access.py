import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from emotune.records.errors import OptionError
from emotune.web.access import Access
from emotune.web.site import Listener

TOKEN = "a-token-for-these-tests"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "LOCALHOST:9"}, 200),
        ({"Host": "[::1]:9", "Origin": "http://[::1]:9"}, 200),
        ({"Host": "site.example"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Host": "127.0.0.1.site.example:80"}, 403),
        ({"Host": "site.example", "Origin": "http://site.example"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_host_and_origin_must_be_the_servers_own(served, headers, status):
    answer = served.get("/health", headers=headers)
    assert answer.status_code == status
    assert answer.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_link_from_elsewhere_opens_the_page(served):
    assert served.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


def test_another_site_cannot_open_the_live_socket(served):
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://{served.base_url.netloc.decode()}/live", origin="https://site.example", proxy=None)


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_any_other_address_gets_a_token_of_its_own(address):
    first, second = Access.at(address, None).token, Access.at(address, "").token
    assert len(first) == len(second) == 32 and first != second
    assert Access.at("127.0.0.1", None).token is Access.at("::1", None).token is None
    with pytest.raises(OptionError, match="16 or more"):
        Access.at(address, "short")


def test_a_token_is_taken_as_a_header_or_once_in_the_link(labeller, calls):
    client = labeller(calls, token=TOKEN)
    for path in ("/", "/state", "/static/label.js", f"/state?token={TOKEN}x", "/state?token=é"):
        assert client.get(path).status_code == 401
    assert client.post("/model").status_code == 401
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    assert client.get("/state", headers=bearer | {"Host": "lab.example"}).status_code == 200
    assert client.post("/model", headers=bearer | {"Origin": "https://site.example"}).status_code == 403
    assert "HttpOnly; SameSite=Strict" in client.get(f"/?token={TOKEN}").headers["set-cookie"]
    assert client.get("/state").status_code == 200


def test_a_port_in_use_is_named(served):
    with pytest.raises(OptionError, match=f"port {served.base_url.port}.*another --port"):
        Listener("127.0.0.1", served.base_url.port)
