"""Certificates, proxies and hosts that cannot be reached. Every server is on loopback."""

import base64
import logging
import select
import socket
import socketserver
import ssl
import sys
import threading

import pytest
import trustme

from voice_detect.store import locate

pytestmark = pytest.mark.usefixtures("hub")
LOGIN = b"me:secret"


class Tunnel(socketserver.StreamRequestHandler):
    """An HTTP and a SOCKS5 proxy in one, which wants a login and leads only to loopback."""

    def handle(self):
        port = self.socks() if self.rfile.peek(1).startswith(b"\5") else self.http()
        self.server.ports.append(port)
        if port:
            with socket.create_connection(("127.0.0.1", port)) as far:
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    def http(self):
        lines = list(iter(lambda: self.rfile.readline().strip(), b""))
        if b"Proxy-Authorization: Basic " + base64.b64encode(LOGIN) not in lines:
            self.wfile.write(b"HTTP/1.1 407 secret\r\nProxy-Authenticate: Basic\r\n\r\n")
            return None
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.wfile.write(b"HTTP/1.1 %d secret\r\n\r\n" % status)
        return int(lines[0].split()[1].rpartition(b":")[2]) if status == 200 else None

    def socks(self):
        read = self.rfile.read
        read(read(2)[1])  # the methods on offer
        self.wfile.write(b"\5\2")
        user = read(read(2)[1])
        if user + b":" + read(read(1)[0]) != LOGIN:
            self.wfile.write(b"\1\1")
            return None
        self.wfile.write(b"\1\0")
        request = read(10)  # with an IPv4 address
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        return int.from_bytes(request[-2:])


@pytest.fixture
def proxy(hub, monkeypatch):
    monkeypatch.setenv("no_proxy", "::1/128,fd00::/8,[::1],10.0.0.0/8,.invalid")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.ports, server.statuses = True, [], []
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def distrusted(hub, monkeypatch, tmp_path):
    """Only an authority that the hubs do not use is trusted."""
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.pem"))
    return tmp_path / "other.pem"


def test_an_untrusted_certificate_is_refused(hub, distrusted, failure, caplog):
    assert "certificate of 127.0.0.1 is not trusted (REQUESTS_CA_BUNDLE" in failure()
    assert hub.requests == caplog.messages == []


@pytest.mark.parametrize("name", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_companys_certificate_is_trusted(name, tls, distrusted, monkeypatch):
    monkeypatch.setenv(name, str(tls[1]))
    assert locate("tiny").is_file()


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for OpenSSL's default paths")
def test_the_systems_certificates_count_beside_a_bundle(tls, distrusted, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(distrusted))
    monkeypatch.setattr(
        ssl.SSLContext, "set_default_verify_paths", lambda self: self.load_verify_locations(tls[1])
    )
    system = ssl.get_default_verify_paths()._replace(cafile=str(tls[1]))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
    assert locate("tiny").is_file()


@pytest.mark.parametrize("text", [None, "", "no certificate"])
def test_an_unusable_bundle_is_named(text, monkeypatch, tmp_path, failure):
    if text is not None:
        (tmp_path / "bundle").write_text(text)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "bundle"))
    assert "REQUESTS_CA_BUNDLE does not name a file of PEM certificates" in failure()


@pytest.mark.parametrize(
    ("name", "scheme"),
    [
        ("HTTPS_PROXY", "http://"),
        ("https_proxy", ""),
        ("ALL_PROXY", "socks5://"),
        ("all_proxy", "socks5h://"),
    ],
)
def test_a_proxy_carries_the_download(name, scheme, proxy, hub, cdn, monkeypatch, caplog):
    monkeypatch.setenv(name, f"{scheme}me:secret@{proxy.address}")
    with caplog.at_level(logging.DEBUG):
        assert locate("tiny").is_file()
    assert set(proxy.ports) == {hub.server_port, cdn.server_port}
    assert "secret" not in caplog.text


@pytest.mark.parametrize("exempt", ["::1/128,127.0.0.1", "127.0.0.0/8, ::1/128"])
def test_no_proxy_is_obeyed(exempt, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
    monkeypatch.setenv("no_proxy", exempt)
    assert locate("tiny").is_file()
    assert proxy.ports == []


@pytest.mark.parametrize(
    ("start", "statuses", "cause"),
    [
        ("http://", [], "the proxy wants a valid login"),
        ("http://me:secret2@", [], "the proxy wants a valid login"),
        ("http://me:secret@", [403], "the proxy for 127.0.0.1 answered HTTP 403"),
        ("socks5://me:secret2@", [], "the proxy for 127.0.0.1 refused the login"),
        ("socks4://me:secret@", [], "is no http:// or socks5:// address"),
    ],
)
def test_a_proxys_refusal_is_final(start, statuses, cause, proxy, monkeypatch, failure, caplog):
    proxy.statuses = statuses
    monkeypatch.setenv("ALL_PROXY", start + proxy.address)
    assert cause in failure()
    assert caplog.messages == []


def test_a_proxys_timeout_is_retried(proxy, monkeypatch):
    proxy.statuses = [504]
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:secret@{proxy.address}")
    assert locate("tiny").is_file()


def test_a_proxy_that_is_not_running_is_named(closed_port, monkeypatch, failure):
    monkeypatch.delenv("no_proxy")
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{closed_port}")
    assert "the proxy for 127.0.0.1 cannot be reached" in failure()


@pytest.mark.parametrize(
    ("fault", "attempts"),
    [
        (ConnectionRefusedError(), 1),
        (socket.gaierror(socket.EAI_NONAME, "Name or service not known"), 1),
        (ConnectionResetError(), 6),
        (TimeoutError(), 6),
    ],
)
def test_a_refusal_or_an_unknown_host_is_not_retried(fault, attempts, monkeypatch, failure):
    calls = []

    def connect(*arguments, **options):
        calls.append(arguments)
        raise fault

    monkeypatch.setattr(socket, "create_connection", connect)
    assert ("cannot be reached" in failure()) == (attempts == 1)
    assert len(calls) == attempts


def test_a_handshake_that_is_cut_off_is_retried(hub, monkeypatch):
    accept = hub.get_request

    def hang_up_once():
        monkeypatch.setattr(hub, "get_request", accept)
        with socket.socket.accept(hub.socket)[0] as connection:
            connection.recv(1 << 16)
        raise OSError

    monkeypatch.setattr(hub, "get_request", hang_up_once)
    assert locate("tiny").is_file()
