"""The hubs and a file server on loopback, over HTTPS, and a catalog that points at them alone."""

import hashlib
import os
import ssl
import threading
import traceback
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme
from huggingface_hub import constants

import voice_detect as vd
from torch_files import seeded, torch_bytes
from voice_detect.store import download, sources
from voice_detect.store.catalog import CATALOG, ModelInfo
from voice_detect.store.sources import Source

STATE = seeded("wespeaker_resnet34")
CHECKPOINT = torch_bytes(STATE)
PARAMETERS = sum(values.size for values in STATE.values() if values.ndim)
SETTINGS = (
    *("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_OIDC_RESOURCE", "HF_HUB_OFFLINE"),
    *("HF_HUB_DOWNLOAD_TIMEOUT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"),
)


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

    def send_file(self, slice_status=206):
        size = len(CHECKPOINT)
        start = int((self.headers["Range"] or "bytes=0-").removeprefix("bytes=").rstrip("-"))
        if start >= size:
            self.reply(416, Content_Range=f"bytes */{size}")
        elif self.headers["Range"]:
            part = f"bytes {start}-{size - 1}/{size}"
            self.reply(slice_status, CHECKPOINT[start:], Content_Range=part)
        else:
            self.reply(200, CHECKPOINT)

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
    with Server(tls[0], Handler.send_file) as server:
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

    for name in list(os.environ):
        if name in SETTINGS or name.startswith("MODELSCOPE_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_FILE", str(tls[1]))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setattr(constants, "HF_STORED_TOKENS_PATH", str(tmp_path / "stored_tokens"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(download, "RETRY_WAITS", (0,) * len(download.RETRY_WAITS))
    with Server(tls[0], resolve) as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.fixture
def modelscope(tls, hub, monkeypatch):
    """Its Chinese and its international site. Both answer a Range request with status 200, a
    Content-Range and the slice (modelscope/modelscope_hub#50)."""

    def serve(request):
        url = urlsplit(request.path)
        asked = (url.path, parse_qs(url.query))
        if asked == ("/api/v1/models/iic/tiny/repo", {"Revision": ["v1"], "FilePath": ["tiny.pt"]}):
            request.send_file(slice_status=200)
        else:
            request.reply(404)

    with Server(tls[0], serve) as chinese, Server(tls[0], serve) as international:
        monkeypatch.setattr(sources, "MODELSCOPE_SITES", (chinese.url, international.url))
        yield chinese, international


@pytest.fixture
def failure():
    """The message of a failed pull, which never holds a token, a signature or a body."""

    def pull(name="tiny", **options):
        with pytest.raises(vd.DownloadError) as caught:
            vd.pull_models(name, **options)
        assert "secret" not in "".join(traceback.format_exception(caught.value))
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return pull


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store, and a catalog of tiny models."""
    folder = tmp_path / "会議 é models"
    monkeypatch.setenv("VOICE_DETECT_MODELS", str(folder))
    digest = hashlib.sha256(CHECKPOINT).hexdigest()
    source = Source("huggingface", "org/open", "v1", "sub/tiny.pt", len(CHECKPOINT), digest)
    tiny = ModelInfo(
        name="tiny",
        task="encoder",
        description="a small ResNet",
        source=source,
        license="MIT",
        attribution="By its makers.",
        threshold=0.4,
        threshold_source="its makers' default",
    )
    tagged = replace(source, file="tagged.pt", sha256=None, parameters=PARAMETERS)
    on_modelscope = replace(source, hub="modelscope", repo="iic/tiny", file="tiny.pt")
    other_file = replace(source, repo="org/other", sha256="0" * 64)
    entries = [
        tiny,
        replace(tiny, name="mirrored", source=on_modelscope, other=source),
        replace(tiny, name="unmirrored", source=on_modelscope, other=other_file),
        replace(tiny, name="gated", source=replace(source, repo="org/gated", gated=True)),
        replace(tiny, name="unpinned", source=tagged),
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
