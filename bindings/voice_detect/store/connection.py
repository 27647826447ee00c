"""The HTTP client, as the user's environment sets it up, and its failures in our own words.

The client's error texts, the server's and redirect addresses can hold tokens and signatures.
"""

import os
import ssl
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import httpx2
import truststore

from ..errors import DownloadError

_BUSY = ("408", "429", "500", "502", "503", "504")
_LOGIN = "the proxy wants a valid login: set HTTPS_PROXY to http://USER:PASSWORD@HOST:PORT"


class TransientError(DownloadError):
    """A failure that another attempt may not meet."""

    retry_after = 0  # seconds, as the server asked


def open_client() -> httpx2.Client:
    """Trusts the system's certificates, and those that the environment names."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name in filter(os.getenv, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")):
        try:
            path = Path(os.environ[name])
            context.load_verify_locations(*((None, path) if path.is_dir() else (path, None)))
        except OSError:
            raise DownloadError(f"{name} does not name a file of PEM certificates") from None
    headers = {"User-Agent": "voice-detect", "Accept-Encoding": "identity"}
    try:
        return httpx2.Client(verify=context, headers=headers)
    except (ValueError, httpx2.InvalidURL):
        raise DownloadError("a *_PROXY variable is no http:// or socks5:// address") from None


def status_error(status: int, server: str, retry_after: str = "") -> DownloadError:
    message = f"{server} answered HTTP {status} {httpx2.codes.get_reason_phrase(status)}".strip()
    if str(status) not in _BUSY:
        return DownloadError(_LOGIN if status == 407 else message)
    error = TransientError(message)
    error.retry_after = int(retry_after[:9]) if retry_after.isdecimal() else 0
    return error


def connection_error(error: httpx2.TransportError, url: httpx2.URL) -> DownloadError:
    proxied = {url.scheme, "all"} & getproxies().keys() and not proxy_bypass(url.host)
    host = f"the proxy for {url.host}" if proxied else url.host
    if isinstance(error, httpx2.ProxyError):  # its text starts with the status, if there is one
        if str(error)[:3].isdecimal():
            return status_error(int(str(error)[:3]), host)
        return DownloadError(f"{host} refused the login or the connection")
    if isinstance(error, httpx2.TimeoutException):
        return TransientError(f"{url.host} did not answer in time")
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return DownloadError(
            f"the certificate of {url.host} is not trusted (REQUESTS_CA_BUNDLE adds a company's)"
        )
    cut = isinstance(cause, ssl.SSLEOFError | ConnectionResetError | ConnectionAbortedError)
    if isinstance(error, httpx2.ConnectError) and not cut:  # refused, unknown or without a route
        return DownloadError(f"{host} cannot be reached")
    return TransientError(f"the connection to {url.host} broke off")
