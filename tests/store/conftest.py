"""A hub and its file server on loopback, over HTTPS, and a catalog that points at them alone."""

import hashlib
import ssl
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from huggingface_hub import constants

from torch_files import seeded, torch_bytes
from voice_detect.store import download
from voice_detect.store.catalog import CATALOG, Entry
from voice_detect.store.sources import Source

STATE = seeded("wespeaker_resnet34")
CHECKPOINT = torch_bytes(STATE)
PARAMETERS = sum(values.size for values in STATE.values() if values.ndim)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        script = self.server.script
        (script.pop(0) if script else self.server.usual)(self)

    def reply(self, status, body=b"secret-body", *, length=None, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": length or len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """Answers with each function in `script` once, and after that with `usual`."""

    def __init__(self, context, usual):
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.requests, self.script, self.usual = [], [], usual
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, address):
        """Clients hang up on purpose."""

    def __exit__(self, *exception):
        self.stopping.set()
        self.shutdown()
        self.server_close()


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    authority = trustme.CA()
    trusted = tmp_path_factory.mktemp("tls") / "authority.pem"
    authority.cert_pem.write_to_path(trusted)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context, trusted


@pytest.fixture
def checkpoint():
    return CHECKPOINT


@pytest.fixture
def cdn(tls):
    def serve(request):
        if wanted := request.headers["Range"]:
            start, size = int(wanted.removeprefix("bytes=").rstrip("-")), len(CHECKPOINT)
            request.reply(206, CHECKPOINT[start:], Content_Range=f"bytes {start}-{size - 1}/{size}")
        else:
            request.reply(200, CHECKPOINT)

    with Server(tls[0], serve) as server:
        yield server


@pytest.fixture
def hub(tls, cdn, store, monkeypatch, tmp_path):
    """Uses the statuses and headers that huggingface_hub's own error handling tells apart."""

    def resolve(request):
        token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        if token not in ("", "hf_secret_good", "hf_secret_outsider"):
            request.reply(401, X_Error_Message="Invalid credentials in Authorization header")
        elif "/gated/" in request.path and token != "hf_secret_good":
            request.reply(403 if token else 401, X_Error_Code="GatedRepo")
        elif "/resolve/" in request.path:
            request.reply(307, Location=request.path.replace("/resolve/", "/resolve-cache/"))
        else:
            request.reply(302, Location=f"{cdn.url}/blob?Signature=secret-signature")

    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_OIDC_RESOURCE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tls[1]))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setattr(constants, "HF_STORED_TOKENS_PATH", str(tmp_path / "stored_tokens"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(download, "RETRY_WAITS", (0, 0))
    with Server(tls[0], resolve) as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store, and a catalog of tiny models."""
    folder = tmp_path / "会議 é models"
    monkeypatch.setenv("VOICE_DETECT_MODELS", str(folder))
    digest = hashlib.sha256(CHECKPOINT).hexdigest()
    source = Source("huggingface", "org/open", "v1", "sub/tiny.pt", len(CHECKPOINT), digest)
    tiny = Entry(
        name="tiny",
        task="encoder",
        description="a small ResNet",
        sources=(source,),
        license="MIT",
        attribution="By its makers.",
        threshold=0.4,
        threshold_source="its makers' default",
    )
    tagged = replace(source, file="tagged.pt", sha256=None, parameters=PARAMETERS)
    entries = [
        tiny,
        replace(tiny, name="gated", sources=(replace(source, repo="org/gated", gated=True),)),
        replace(tiny, name="unpinned", sources=(tagged,)),
        replace(tiny, name="restricted", license="CC-BY-NC-SA-4.0"),
        replace(tiny, name="arrays", task="plda"),
        replace(tiny, name="campplus"),
        replace(tiny, name="segmentation"),
    ]
    real = dict(CATALOG)
    CATALOG.clear()
    CATALOG.update({entry.name: entry for entry in entries})
    yield folder
    CATALOG.clear()
    CATALOG.update(real)


@pytest.fixture
def stored(store):
    """Lists what the store holds, apart from its empty lock files."""
    return lambda: sorted(
        path.name for path in store.rglob("*") if path.is_file() and path.suffix != ".lock"
    )
