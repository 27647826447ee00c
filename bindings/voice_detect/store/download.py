"""Fetches a publisher's file from any of its addresses: capped, resumed and checked by hash."""

import hashlib
import logging
import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import constants, get_token
from tqdm import tqdm

from ..errors import DownloadError
from .connection import TransientError, connection_error, open_client, status_error
from .sources import Source

MAX_REDIRECTS = 5
RETRY_WAITS = (0.5, 1, 2, 4, 8)  # seconds before each new attempt; gaining data starts them anew
MIN_GAIN = 1 << 16  # bytes that count as a gain, so that a trickle is given up
MAX_RETRY_AFTER = 60  # seconds; a hub that asks for longer is reported instead
QUIET_SECONDS = 3.0  # without an answer, before the wait is shown

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_sending = threading.local()

for _logger in ("httpx2", "httpcore2.http11", "httpcore2.socks"):  # they log signatures and logins
    logging.getLogger(_logger).addFilter(lambda _: not getattr(_sending, "now", False))


def download(
    sources: Sequence[Source], folder: Path, *, label: str, token: str | None = None
) -> tuple[Path, str]:
    """The file that all `sources` hold, written into the empty `folder`, and its SHA-256.

    Addresses take turns, so a dead one delays the next by one attempt; one that gains data goes on.
    """
    if constants.HF_HUB_OFFLINE:
        raise DownloadError("it is not stored, and HF_HUB_OFFLINE forbids downloading")
    size, shown = sources[0].size, sys.stderr and sys.stderr.isatty()
    bar = tqdm(desc=label, total=size, unit="B", unit_scale=True, disable=not shown, leave=False)
    with bar, open_client() as client:
        addresses = [(source, url) for source in sources for url in source.urls]
        queue = [
            _Transfer(client, source, url, token, folder / f"download-{number}", label, bar)
            for number, (source, url) in enumerate(addresses)
        ]
        errors = {}
        while queue:
            transfer = queue.pop(0)
            try:
                return transfer.path, transfer.attempt()
            except DownloadError as error:
                errors[transfer.url] = str(error)
                if isinstance(error, TransientError) and transfer.schedule_retry(error):
                    queue.insert(0 if transfer.gained else len(queue), transfer)
    raise DownloadError("; ".join(dict.fromkeys(errors.values())))


@dataclass
class _Transfer:
    """The attempts at one address. Each has its own file, so a wrong copy spoils no other."""

    client: httpx2.Client
    source: Source
    url: str
    token: str | None
    path: Path
    label: str
    bar: "tqdm[Any]"
    retries: int = 0
    furthest: int = 0  # bytes
    gained: bool = False
    not_before: float = 0.0

    def attempt(self) -> str:
        time.sleep(max(0, self.not_before - time.monotonic()))
        with self.path.open("a+b") as file:
            have = file.tell()
            with closing(self._open(have)) as response:
                # ModelScope sends a slice with status 200: only this header tells it from a file.
                part = response.headers.get("Content-Range")
                resumed = part and part.startswith(f"bytes {have}-")
                self.bar.n = file.truncate(file.seek(have if resumed else 0))
                if part and not resumed:
                    raise TransientError(f"{response.url.host} sent another part than was asked")
                try:
                    for chunk in response.iter_raw():
                        if file.tell() + len(chunk) > self.source.size:
                            limit = f"{self.source.size:,} bytes"
                            raise DownloadError(f"{response.url.host} sent more than {limit}")
                        self.bar.update(file.write(chunk))
                except httpx2.TransportError as error:
                    raise connection_error(error, response.url) from None
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            if self.source.sha256 in (digest, None):
                return digest
            file.truncate(0)
        whole = not have and "Content-Length" in response.headers  # else it may be cut or misjoined
        message = f"the file from {response.url.host} does not match its pinned SHA-256"
        raise (DownloadError if whole else TransientError)(message)

    def schedule_retry(self, error: TransientError) -> bool:
        size = self.path.stat().st_size
        self.gained = size >= self.furthest + MIN_GAIN
        if self.gained:
            self.retries, self.furthest = 0, size
        if self.retries == len(RETRY_WAITS) or error.retry_after > MAX_RETRY_AFTER:
            return False
        self.not_before = time.monotonic() + max(RETRY_WAITS[self.retries], error.retry_after)
        self.retries += 1
        self._show(f"{error}; retry {self.retries} of {len(RETRY_WAITS)} follows")
        return True

    def _open(self, start: int) -> httpx2.Response:
        """A response whose body is the file, from byte `start` if the server can do that."""
        try:
            url = home = httpx2.URL(self.url)
            if home.scheme not in ("http", "https"):
                raise httpx2.InvalidURL("no scheme")
        except httpx2.InvalidURL:
            raise DownloadError("HF_ENDPOINT or MODELSCOPE_ENDPOINT is no web address") from None
        authorization = _authorization(self.source, home, self.token)
        for _ in range(MAX_REDIRECTS + 1):
            at_home = (url.scheme, url.netloc) == (home.scheme, home.netloc)
            local = home.scheme == url.scheme == "http" and {home.host, url.host} <= _LOOPBACK
            if url.scheme != "https" and not (at_home or local):
                raise DownloadError(f"{home.host} redirected to an address that is not HTTPS")
            headers = {"Range": f"bytes={start}-"} if start else {}
            response = self._send(url, headers | authorization if at_home else headers)
            if response.status_code in (200, 206):
                return response
            response.close()
            if response.status_code == 416 and start:  # it broke off after the last byte
                return self._open(0)
            if response.next_request is None:
                raise _refusal(response, self.source, with_token=at_home and bool(authorization))
            url = response.next_request.url
        raise DownloadError(f"{home.host} redirected more than {MAX_REDIRECTS} times")

    def _send(self, url: httpx2.URL, headers: dict[str, str]) -> httpx2.Response:
        request = self.client.build_request("GET", url, headers=headers, timeout=self._timeout())
        notice = threading.Timer(QUIET_SECONDS, self._show, [f"waiting for {url.host}"])
        try:
            notice.start()
            _sending.now = True
            return self.client.send(request, stream=True)
        except httpx2.TransportError as error:
            raise connection_error(error, url) from None
        finally:
            _sending.now = False
            notice.cancel()

    def _timeout(self) -> httpx2.Timeout:
        def seconds(modelscope_name: str, default: float) -> float:
            own = self.source.hub == "modelscope" and os.getenv(modelscope_name)
            chosen = own or os.getenv("HF_HUB_DOWNLOAD_TIMEOUT", "")
            return (float(chosen) if chosen.isdecimal() else 0) or default

        connect = seconds("MODELSCOPE_API_CONNECT_TIMEOUT", 10)
        return httpx2.Timeout(seconds("MODELSCOPE_DOWNLOAD_TIMEOUT", 60), connect=connect)

    def _show(self, message: str) -> None:
        """Logged, so that it reaches a pipe as well as a terminal, and a program can mute it."""
        with tqdm.external_write_mode(sys.stderr):
            logging.getLogger("voice_detect").warning("%s: %s", self.label, message)


def _authorization(source: Source, url: httpx2.URL, token: str | None) -> dict[str, str]:
    """A saved token is used only where one is needed, so a stale one breaks no open download."""
    if source.hub != "huggingface" or not (token or source.gated):
        return {}
    try:
        token = (token or get_token() or "").strip()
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
    if url.scheme != "https" and url.host not in _LOOPBACK:
        raise DownloadError("HF_ENDPOINT is not an HTTPS address, so the token is not sent to it")
    return {"Authorization": f"Bearer {token}"}


def _refusal(response: httpx2.Response, source: Source, *, with_token: bool) -> DownloadError:
    status = response.status_code
    if with_token and status == 401:
        return DownloadError("Hugging Face rejected the token; it is mistyped, expired or revoked")
    if with_token and status == 403:
        if response.headers.get("X-Error-Code") == "GatedRepo":
            return DownloadError(
                f"the token's account has not accepted its conditions; do so at {source.page}"
            )
        return DownloadError("the token is not permitted to read it (HTTP 403)")
    return status_error(status, response.url.host, response.headers.get("Retry-After", ""))
