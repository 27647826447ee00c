"""Fetches a publisher's file: capped at its pinned size, retried, and quiet about secrets.

Messages are built from our own words and the catalog's address. The client's error texts, the
server's, and redirect addresses are never repeated: they can hold tokens and signatures.
"""

import logging
import ssl
import threading
import time
from concurrent.futures import Future, wait
from contextlib import closing
from typing import IO, Any

import httpx
import huggingface_hub
from huggingface_hub import constants
from tqdm import tqdm

from ..errors import DownloadError
from .sources import Source

MAX_REDIRECTS = 5
RETRY_WAITS = (0.25, 1.0)  # seconds before each new attempt; an attempt that gains data resets them
MAX_ATTEMPTS = 20
MAX_RETRY_AFTER = 5  # seconds; a hub that asks for longer is reported instead
CONNECT_SECONDS = 4.0
SILENT_SECONDS = 4.0  # without an answer, before a host is asked for a sign of life, and after

_TRANSIENT = (408, 429, 500, 502, 503, 504)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_THREAD = "voice-detect-download"

for _logger in ("httpx", "httpcore.http11"):  # they log each address, signed ones too
    logging.getLogger(_logger).addFilter(lambda record: record.threadName != _THREAD)


class _TransientError(DownloadError):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def download(source: Source, file: IO[bytes], *, label: str, token: str | None = None) -> None:
    """Writes the source's bytes to the empty `file`. The caller checks their hash."""
    if constants.HF_HUB_OFFLINE:
        raise DownloadError("it is not stored, and HF_HUB_OFFLINE forbids downloading")
    authorization = _authorization(source, token)
    bar = tqdm(desc=label, total=source.size, unit="B", unit_scale=True, disable=None, leave=False)
    with bar, _client() as client:
        failures = furthest = 0
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                return _attempt(client, source, authorization, file, bar)
            except _TransientError as error:
                if file.tell() > furthest:
                    failures, furthest = 0, file.tell()
                exhausted = failures == len(RETRY_WAITS) or attempt == MAX_ATTEMPTS
                if exhausted or error.retry_after > MAX_RETRY_AFTER:
                    raise
                time.sleep(max(RETRY_WAITS[failures], error.retry_after))
                failures += 1


def _client() -> httpx.Client:
    timeout = httpx.Timeout(constants.HF_HUB_DOWNLOAD_TIMEOUT, connect=CONNECT_SECONDS)
    headers = {"User-Agent": "voice-detect", "Accept-Encoding": "identity"}
    try:
        return httpx.Client(timeout=timeout, headers=headers)
    except (ImportError, ValueError, OSError, httpx.InvalidURL):
        raise DownloadError("the environment's proxy or certificate setting is unusable") from None


def _authorization(source: Source, token: str | None) -> dict[str, str]:
    """A saved token is used only where one is needed, so a stale one breaks no open download."""
    if source.hub != "huggingface" or not (token or source.gated):
        return {}
    try:
        token = (token or huggingface_hub.get_token() or "").strip()
    except Exception as error:
        kind = type(error).__name__
        raise DownloadError(f"the saved Hugging Face login cannot be read ({kind})") from None
    if not token:
        raise DownloadError(
            f"it is gated and no token is set; accept its conditions at {source.page}, "
            "then set HF_TOKEN or run `hf auth login`"
        )
    if not (token.isascii() and token.isprintable()):
        raise DownloadError("the Hugging Face token holds characters that no token has")
    url = httpx.URL(source.url)
    if url.scheme != "https" and url.host not in _LOOPBACK:
        raise DownloadError("HF_ENDPOINT is not an HTTPS address, so the token is not sent to it")
    return {"Authorization": f"Bearer {token}"}


def _attempt(
    client: httpx.Client,
    source: Source,
    authorization: dict[str, str],
    file: IO[bytes],
    bar: "tqdm[Any]",
) -> None:
    have = file.tell()
    try:
        with closing(_open(client, source, authorization, have)) as response:
            if response.status_code == 200:
                file.truncate(file.seek(0))
            elif not response.headers.get("Content-Range", "").startswith(f"bytes {have}-"):
                raise DownloadError("the server sent another part of the file than was asked for")
            bar.n = file.tell()
            for chunk in response.iter_raw():
                if file.tell() + len(chunk) > source.size:
                    raise DownloadError(f"the server sent more than {source.size:,} bytes")
                bar.update(file.write(chunk))
    except (httpx.TransportError, httpx.InvalidURL, TimeoutError) as error:
        raise _connection_error(error, source, started=file.tell() > 0) from None


def _open(
    client: httpx.Client, source: Source, authorization: dict[str, str], start: int
) -> httpx.Response:
    """A response whose body is the file, from byte `start` if the server can do that."""
    url = home = httpx.URL(source.url)
    for _ in range(MAX_REDIRECTS + 1):
        at_home = (url.scheme, url.netloc) == (home.scheme, home.netloc)
        local = home.scheme == url.scheme == "http" and {home.host, url.host} <= set(_LOOPBACK)
        if url.scheme != "https" and not (at_home or local):
            raise DownloadError("the server redirected to an address that is not HTTPS")
        headers = {"Range": f"bytes={start}-"} if start else {}
        headers |= authorization if at_home else {}
        response = _send(client, client.build_request("GET", url, headers=headers))
        if response.status_code in (200, 206):
            return response
        response.close()
        if response.next_request is None:
            raise _status_error(response, source, with_token="Authorization" in headers)
        url = response.next_request.url
    raise DownloadError(f"the server redirected more than {MAX_REDIRECTS} times")


def _send(client: httpx.Client, request: httpx.Request) -> httpx.Response:
    """One deadline for the answer: the client's own do not cover the name lookup, and start
    anew for each of a host's addresses."""
    answer, patience = _start(client, request), constants.HF_HUB_DOWNLOAD_TIMEOUT
    # Mirrors need a long deadline, to fetch a file before they answer. A dead host does not get it.
    if patience > constants.DEFAULT_DOWNLOAD_TIMEOUT and not wait([answer], SILENT_SECONDS).done:
        front_page = _start(client, client.build_request("GET", request.url.join("/")))
        try:
            front_page.result(SILENT_SECONDS).close()
        except (httpx.TransportError, TimeoutError):
            patience = 0
    return answer.result(patience)


def _start(client: httpx.Client, request: httpx.Request) -> Future[httpx.Response]:
    """Sends on a thread that, unlike an executor's, is not waited for at exit."""
    answer: Future[httpx.Response] = Future()

    def send() -> None:
        try:
            answer.set_result(client.send(request, stream=True))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=send, name=_THREAD, daemon=True).start()
    return answer


def _status_error(response: httpx.Response, source: Source, *, with_token: bool) -> DownloadError:
    status = response.status_code
    if with_token and status == 401:
        return DownloadError("Hugging Face rejected the token; it is mistyped, expired or revoked")
    if with_token and status == 403:
        if response.headers.get("X-Error-Code") == "GatedRepo":
            return DownloadError(
                f"the token's account has not accepted its conditions; do so at {source.page}"
            )
        return DownloadError("the token is not permitted to read it (HTTP 403)")
    message = f"the server answered HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if status not in _TRANSIENT:
        return DownloadError(message)
    delay = response.headers.get("Retry-After", "")
    return _TransientError(message, int(delay[:9]) if delay.isdecimal() else 0)


def _connection_error(error: BaseException, source: Source, *, started: bool) -> DownloadError:
    host = httpx.URL(source.url).host
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return DownloadError(f"the certificate of {host} or its file server is not trusted")
    if started:
        return _TransientError(f"the download from {host} broke off")
    if isinstance(error, httpx.TimeoutException | TimeoutError):
        return DownloadError(f"{host} did not answer in time")  # waiting again would take too long
    return _TransientError(f"{host} cannot be reached")
