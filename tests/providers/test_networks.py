"""Real proxies, a private CA, GNOME's settings and the Portal."""

import json
import os

import pytest
from services import HOST, PROXY_PASSWORD, PROXY_USER

from harness import failure_code
from scripted_provider import ScriptedProvider

LOGIN = f"{PROXY_USER}:{PROXY_PASSWORD}@"


def add(user, provider, host=HOST):
    url = provider.url.replace("127.0.0.1", host)
    user("provider", "add", "lab", "--format", "chat_completions", "--base-url", url, "--model", "scripted")


def outcome(user, **variables):
    """The test's code and the stage that failed, or None if it passed."""
    test = user("provider", "test", "lab", status=None, env={name: str(it) for name, it in variables.items()})
    assert PROXY_PASSWORD not in json.dumps(test)
    failed = [stage["name"] for stage in test["stages"] if stage["status"] == "failed"]
    return None if test["ok"] else (test["code"], *failed)


def route(user, url=f"https://{HOST}/v1", **variables):
    found = user("network", "route", url, env=variables)
    return found["proxy"], found["source"]


@pytest.fixture
def secure(authority):
    with ScriptedProvider(tls=authority.context()) as provider:
        yield provider


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("kind", ["http", "socks5h"])
def test_a_proxy_with_a_password(user, services, provider, secure, authority, scheme, kind):
    server = secure if scheme == "https" else provider
    add(user, server)
    user("network", "import", authority.pem)
    port = (services.http_proxy if kind == "http" else services.socks_proxy)(with_password=True)
    name = f"{scheme}_proxy" if kind == "http" else "ALL_PROXY"
    assert outcome(user, **{name: f"{kind}://{LOGIN}127.0.0.1:{port}"}) is None
    assert "proxy-authorization" not in server.requests[0].headers
    assert outcome(user, **{name: f"{kind}://127.0.0.1:{port}"}) == ("PROXY_INVALID", "proxy")
    wrong = user("provider", "test", "lab", status=1, env={name: f"{kind}://{PROXY_USER}:wrong@127.0.0.1:{port}"})
    assert wrong["stages"][1]["status"] == "failed" and "password" in wrong["message"] + wrong["hint"]
    assert len(server.requests) == 4


def test_a_certificate_shows_its_subject_and_expiry_and_an_expired_one_is_not_taken(user, authority):
    [imported] = user("network", "import", authority.der)["items"]
    assert (imported["subject"], imported["expired"]) == ("CN=ca", False)
    assert imported["expires"][:10] in user.plain("network", "certificates").stdout
    expired = authority.expired()
    assert "expired on" in user.refused("network", "import", expired)["message"]
    bundle = user.write("bundle.pem", expired.read_bytes() + authority.pem.read_bytes())
    assert [it["expired"] for it in user("network", "import", bundle)["items"]] == [True, False]


def test_an_https_proxy(user, services, secure, authority):
    add(user, secure)
    proxy = f"https://127.0.0.1:{services.behind_tls(services.http_proxy(), authority.context())}"
    assert outcome(user, HTTPS_PROXY=proxy) == ("PROVIDER_TLS", "tls")
    assert outcome(user, HTTPS_PROXY=proxy, SSL_CERT_FILE=authority.pem) is None


def test_a_broken_proxy_never_goes_direct_and_loopback_is_never_proxied(user, provider, closed_port):
    add(user, provider)
    for broken in ("ftp://127.0.0.1:1", "http://127.0.0.1:port", f"http://{PROXY_USER}:{PROXY_PASSWORD}/#@127.0.0.1"):
        assert outcome(user, HTTP_PROXY=broken) == ("PROXY_INVALID", "proxy")
    down = f"http://{LOGIN}127.0.0.1:{closed_port}"
    assert outcome(user, HTTP_PROXY=down) == ("PROVIDER_UNREACHABLE", "proxy")
    for host in ("127.0.0.1", "localhost"):
        add(user, provider, host)
        assert outcome(user, HTTP_PROXY=down, ALL_PROXY=down) is None


def test_the_variables_rank_and_bypass(user):
    proxies = {"HTTPS_PROXY": f"http://{LOGIN}secure:1", "HTTP_PROXY": "plain:2", "ALL_PROXY": "socks5h://all"}
    assert route(user) == (None, "default")
    assert route(user, **proxies) == ("http://secure:1", "environment")
    assert route(user, **proxies, https_proxy="http://lower:3")[0] == "http://lower:3"
    assert route(user, f"http://{HOST}", **proxies)[0] == "http://plain:2"
    assert route(user, ALL_PROXY="socks5h://all")[0] == "socks5h://all:1080"
    for hosts in ("*", HOST, f"other.test, .{HOST}", "*.test", "MODEL.TEST:443"):
        assert route(user, **proxies, no_proxy=hosts) == (None, "environment")
    for hosts in ("del.test", "model.test:80", ","):
        assert route(user, **proxies, NO_PROXY=hosts)[0] == "http://secure:1"
    assert route(user, "https://192.0.2.7", **proxies, NO_PROXY="192.0.2.0/24")[0] is None
    assert route(user, "https://[::1]:8000", **proxies) == (None, "loopback")


def test_a_private_authority(user, secure, authority, tmp_path):
    add(user, secure, "127.0.0.1")
    untrusted = ("PROVIDER_TLS", "tls")
    assert outcome(user) == untrusted
    assert (secure.requests, secure.lookups) == ([], [])

    (folder := tmp_path / "certificates").mkdir()
    (folder / "campus.pem").write_bytes(authority.pem.read_bytes())
    assert outcome(user, SSL_CERT_FILE=authority.pem) is None
    assert outcome(user, SSL_CERT_DIR=folder) is None
    assert outcome(user, SSL_CERT_FILE=tmp_path / "nonesuch.pem") == untrusted

    key = (tmp_path / "ca.key").read_text()
    saved_on_windows = user.write(
        "both.pem", b"\xef\xbb\xbf" + (authority.pem.read_text() + key).replace("\n", "\r\n").encode()
    )
    for file in (authority.der, saved_on_windows):
        [imported] = user("network", "import", file)["items"]
        assert outcome(user) is None
        assert key.splitlines()[1] not in (user.data / "settings.json").read_text()
        assert user("network", "remove", imported["sha256"])["items"] == []
        assert outcome(user) == untrusted
    assert user.refused("network", "import", tmp_path / "ca.key")["code"] == "INVALID_REQUEST"


def test_a_trusted_certificate_for_another_name_is_refused(user, authority):
    with ScriptedProvider(tls=authority.context("DNS:other.test")) as provider:
        add(user, provider, "127.0.0.1")
        assert outcome(user, SSL_CERT_FILE=authority.pem) == ("PROVIDER_TLS", "tls")


def test_a_change_to_gnomes_settings_applies_to_the_next_request(user, services, provider, closed_port):
    user.env["XDG_CURRENT_DESKTOP"] = "ubuntu:GNOME"
    add(user, provider)
    runtime = user.address["pid"]
    assert route(user) == (None, "default")

    services.gnome(mode="manual", http__host="127.0.0.1", http__port=services.http_proxy(with_password=True))
    assert outcome(user) == ("PROXY_INVALID", "proxy")
    services.gnome(
        http__use_authentication="true",
        http__authentication_user=PROXY_USER,
        http__authentication_password=PROXY_PASSWORD,
    )
    assert outcome(user) is None
    assert "tinyproxy" in provider.requests[-1].headers["via"]

    services.gnome(http__host="", socks__host="127.0.0.1", socks__port=services.socks_proxy())
    assert outcome(user) is None
    assert "via" not in provider.requests[-1].headers
    assert route(user, HTTPS_PROXY="http://first:1") == ("http://first:1", "environment")

    services.gnome(socks__port=closed_port)
    assert outcome(user) == ("PROVIDER_UNREACHABLE", "proxy")
    services.gnome(socks__port=0)
    assert outcome(user) == ("PROXY_INVALID", "proxy")
    services.gnome(ignore_hosts="['localhost', '*.test']")
    assert route(user) == (None, "gnome")
    assert user.address["pid"] == runtime


def test_the_portal_runs_a_pac_file(user, services, provider):
    add(user, provider)
    port = services.http_proxy()
    script = user.write(
        "proxy.pac",
        f'function FindProxyForURL(url, host) {{ return host == "{HOST}" ? "PROXY 127.0.0.1:{port}" : "DIRECT"; }}',
    )
    services.gnome(mode="auto", autoconfig_url=script.as_uri())
    assert outcome(user) == ("PROXY_INVALID", "proxy")

    services.bus()
    services.portal()
    assert route(user) == (f"http://127.0.0.1:{port}", "portal")
    assert outcome(user) is None
    assert route(user, "https://other.test") == (None, "portal")

    # The Portal itself answers "direct" for a script that it cannot fetch.
    services.gnome(autoconfig_url=script.with_name("gone.pac").as_uri())
    assert user.refused("network", "route", "https://other.test")["code"] == "PROXY_INVALID"


def test_a_pac_file_that_nothing_can_run_does_not_mean_direct(user, services):
    script = user.write("proxy.pac", 'function FindProxyForURL(url, host) { return "PROXY 127.0.0.1:1; DIRECT"; }')
    services.gnome(mode="auto", autoconfig_url=script.as_uri())
    services.bus()
    services.portal(with_plugin=False)
    assert "no plugin" in user.refused("network", "route", f"https://{HOST}")["message"]


@pytest.mark.parametrize(("kind", "scheme"), [("http", "https"), ("socks5h", "https"), ("socks5h", "http")])
def test_package_downloads_take_the_same_way(user, services, provider, secure, authority, tmp_path, kind, scheme):
    """The scripted provider stands in for a package index that has no packages."""
    server = secure if scheme == "https" else provider
    index = f"{scheme}://{HOST}:{server.port}/simple"
    user.env = {name: value for name, value in user.env.items() if not name.startswith(("PIP_", "UV_"))} | {
        "SCIENTIFIC_AGENT_CACHE_DIR": str(tmp_path / "cache"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": index,
        "PIP_TRUSTED_HOST": HOST if scheme == "http" else "",
        "UV_DEFAULT_INDEX": index,
    }
    user("network", "import", authority.der)
    port = (services.http_proxy if kind == "http" else services.socks_proxy)(with_password=True)
    run = user.run_script("pass", status=1, env={"ALL_PROXY": f"{kind}://{LOGIN}127.0.0.1:{port}"})
    assert failure_code(run) == "ENVIRONMENT_UNAVAILABLE"
    assert "/simple/uv/" in [lookup.path for lookup in server.lookups], run["current_terminal_failure"]["message"]
    assert not any("proxy-authorization" in lookup.headers for lookup in server.lookups)
    assert PROXY_PASSWORD not in json.dumps(user.items(run, "events"))
