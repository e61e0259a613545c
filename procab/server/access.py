"""Decide which requests are refused, and which may see what is personal or change anything."""

import base64
import hmac
import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import HttpVersion10, web

from procab._util import ArgumentError, option
from procab.server.responses import RefusalError

ANY = "*"
MIN_TOKEN_LENGTH = 16
PROXY_HEADERS = frozenset(
    {
        "cf-connecting-ip",
        "forwarded",
        "via",
        "x-forwarded-for",
        "x-forwarded-host",
        "x-forwarded-proto",
        "x-real-ip",
    }
)
DEFAULT_PORTS = {"http": 80, "https": 443}


class Access:
    """The checks of host, origin and token.

    A local server answers only programs on its own machine, and trusts them. Any other server is
    public, and trusts only the token. The address of the peer is never asked, since a proxy, a
    tunnel or a container makes outsiders come from loopback.

    Args:
        host: The address or name that the server listens on.
        token: The secret of trusted callers, if there are any.
        allow_hosts: Further names by which the server is reached.
        allow_origins: The other sites whose pages may call it.
    """

    def __init__(
        self, host: str, token: str | None, allow_hosts: Iterable[str], allow_origins: Iterable[str]
    ) -> None:
        if token is not None and not re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
            raise ArgumentError(
                f"The token must be at least {MIN_TOKEN_LENGTH} ASCII characters, without spaces. "
                "Make one with `openssl rand -hex 24`."
            )
        names = {_checked_host(name) for name in allow_hosts}
        self._token = token
        self._origins = {_checked_origin(origin) for origin in allow_origins}
        self._names = names | {host.lower()}
        self.is_local = _is_loopback(host) and not (token or names or ANY in self._origins)

    @property
    def description(self) -> str:
        """What a public server's callers may do, in a sentence."""
        if self._token is None:
            return "There is no token, so all callers get the shared model, and can change nothing."
        return "Callers without the token get the shared model, and can change nothing."

    def admit(self, request: web.Request) -> bool:
        """Refuse a request that may not be made at all, and tell whether it is trusted."""
        self._check_host(request)
        self._check_site(request)
        return self.is_local or self._has_token(request)

    def allowed_origin(self, request: web.BaseRequest) -> str | None:
        """Return the request's origin, if it is another site that may read the answers."""
        origin = request.headers.get("Origin")
        return origin if origin and self._origins & {origin, ANY} else None

    def untrusted(self, subject: str) -> RefusalError:
        """Make the refusal of something that needs the token."""
        if self._token is None:
            message = f"{subject} needs a token, and the server was started without one."
            return RefusalError(403, "Forbidden", message)
        return _unauthorised(f"{subject} needs the token. Send `Authorization: Bearer TOKEN`.")

    def _check_host(self, request: web.Request) -> None:
        """Refuse unknown names, which stops DNS rebinding. An address cannot be rebound."""
        name = _host_name(request.headers.get("Host", "localhost"))
        remedy = f"To be reached by a name or a proxy, start it with {option('allow_host')}."
        if self.is_local:
            if not _is_loopback(name) or _is_proxied(request):
                raise _forbidden(f"This server answers only programs on its own machine. {remedy}")
        elif not (self._names & {name, ANY} or _is_loopback(name) or _is_address(name)):
            raise _forbidden(f"This server does not go by that name. {remedy}")

    def _check_site(self, request: web.Request) -> None:
        if _is_from_other_site(request) and not (
            self.allowed_origin(request) or _opens_the_page(request)
        ):
            raise _forbidden(
                "A page on another site may not call this server, unless it is started with "
                f"{option('allow_origin')}."
            )

    def _has_token(self, request: web.Request) -> bool:
        header = request.headers.get("Authorization")
        if header is None or self._token is None:
            return False
        if not hmac.compare_digest(_presented_token(header), self._token.encode()):
            raise _unauthorised("The token is wrong.")
        return True


def _presented_token(header: str) -> bytes:
    """Take a bearer token or, for clients that accept only a URL, the password in that URL."""
    scheme, _, value = header.partition(" ")
    secret = value.strip().encode(errors="replace")
    if scheme.lower() != "basic":
        return secret
    try:
        return base64.b64decode(secret).partition(b":")[2]
    except ValueError:
        return b""


def _is_proxied(request: web.Request) -> bool:
    # By default nginx adds no header and rewrites the host, but it asks in this old way.
    is_like_nginx = (
        request.version == HttpVersion10 and request.headers.get("Connection") == "close"
    )
    return is_like_nginx or not PROXY_HEADERS.isdisjoint(map(str.lower, request.headers))


def _is_from_other_site(request: web.Request) -> bool:
    """Tell whether a browser sent the request for a page that is not the server's own.

    A GET from a page has no `Origin`, but it has `Sec-Fetch-Site` or, over plain HTTP, `Referer`.
    """
    headers = request.headers
    if site := headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    page = headers.get("Origin") or headers.get("Referer")
    if page is None:
        # Before 2019, Firefox could post a form without either. Only a browser asks for XHTML.
        return request.method == "POST" and "application/xhtml+xml" in headers.get("Accept", "")
    page_host = page.partition("://")[2].partition("/")[0]
    return page_host.lower() != request.host.lower()


def _opens_the_page(request: web.Request) -> bool:
    """Tell whether the request follows a link to `/`, which asks and changes nothing."""
    is_document = request.headers.get("Sec-Fetch-Dest", "document") == "document"
    is_plain_get = request.method == "GET" and "Origin" not in request.headers
    return is_plain_get and request.path == "/" and is_document


def _host_name(host: str) -> str:
    """Strip the port, and the brackets of an IPv6 address."""
    return re.sub(r"(?<!:):\d*$", "", host.lower()).strip("[]")


@lru_cache(64)
def _is_loopback(name: str) -> bool:
    return ipaddress.ip_address(name).is_loopback if _is_address(name) else name == "localhost"


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _checked_host(name: str) -> str:
    if not re.fullmatch(r"\*|[\w.-]+(:\d+)?", name):
        raise ArgumentError(f"{option('allow_host', name)} is not a name, such as maps.example.")
    return _host_name(name)


def _checked_origin(origin: str) -> str:
    """Spell an origin as browsers do."""
    if origin == ANY:
        return origin
    if not re.fullmatch(r"(?i)https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", origin):
        raise ArgumentError(
            f"{option('allow_origin', origin)} is not a site, such as https://maps.example."
        )
    parts = urlsplit(origin.lower())
    host = parts.netloc.removesuffix(f":{DEFAULT_PORTS[parts.scheme]}")
    return f"{parts.scheme}://{host}"


def _forbidden(message: str) -> RefusalError:
    return RefusalError(403, "Forbidden", message)


def _unauthorised(message: str) -> RefusalError:
    return RefusalError(401, "Unauthorized", message, {"WWW-Authenticate": "Bearer"})
