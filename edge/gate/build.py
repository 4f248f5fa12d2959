"""Building a `Gate` from its settings."""

import logging
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from edge.gate.address import TrustedProxies
from edge.gate.admit import Gate
from edge.gate.rates import SharedRateStore
from edge.gate.servable import Unsupported, load_servable
from edge.gate.settings import GateSettings, StartError
from edge.gate.shadow import Shadow
from edge.logins.caller import LoginCheck
from edge.logins.fetch import Fetcher
from edge.logins.identify import CHECK_SECONDS, Identity, Logins
from edge.logins.introspection import introspect
from edge.logins.jwks import KeySet
from edge.logins.tokens import TokenCheck, shared_secret
from edge.policies import Policy, PolicyError, load_policy

log = logging.getLogger(__name__)

# RFC 7518, section 3.2. A shorter secret can be brute-forced offline by anyone who has one token.
MIN_SECRET_BYTES = 32
MAX_SECRET_BYTES = 4096


@asynccontextmanager
async def open_gate(
    settings: GateSettings,
    *,
    identity: Identity | None = None,
    proxies: TrustedProxies | None = None,
    unsupported: Unsupported | None = None,
) -> AsyncIterator[Gate]:
    """Opens no connection, so the edge can start while its backend is down. Raises `StartError`."""
    load = partial(load_servable, backends=settings.backends, unsupported=unsupported)
    policy = _at_start(load, settings.policy)
    # It forwards nothing, so it may name a backend that this edge does not have yet.
    shadow = Shadow(_at_start(load_policy, settings.shadow_policy)) if settings.shadow_policy else None
    async with AsyncExitStack() as stack:
        rates = None
        if settings.redis_url:
            rates = SharedRateStore(settings.redis_url)
            stack.push_async_callback(rates.close)
        gate = Gate(policy, settings, identity or _logins(settings, stack), rates, proxies, load)
        gate.shadow = shadow
        yield gate


def _at_start(load: Callable[[Path], Policy], path: Path) -> Policy:
    try:
        return load(path)
    except PolicyError as error:
        raise StartError(f"the policy does not load:\n{error}") from error


def _logins(settings: GateSettings, stack: AsyncExitStack) -> Logins:
    fetcher = Fetcher(CHECK_SECONDS)
    stack.push_async_callback(fetcher.close)
    check_cookie: LoginCheck = partial(introspect, fetcher, settings.upstream + settings.session_path)
    if settings.jwt_secret_file:
        secret = shared_secret(_read_secret(settings.jwt_secret_file))
        check_cookie = TokenCheck(secret, settings.jwt_issuer, settings.jwt_audience)
    elif settings.jwks_url:
        keys = KeySet(fetcher, settings.jwks_url)
        stack.push_async_callback(keys.close)
        check_cookie = TokenCheck(keys, settings.jwt_issuer, settings.jwt_audience)
    logins = Logins(check_cookie, partial(introspect, fetcher, settings.upstream + settings.key_path))
    stack.push_async_callback(logins.close)
    return logins


def _read_secret(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            secret = file.read(2 * MAX_SECRET_BYTES).removeprefix(BOM_UTF8).rstrip(b"\r\n")
    except OSError as error:
        raise StartError(f"cannot read the JWT secret file {path}: {error.strerror}") from error
    if not secret:
        raise StartError(f"the JWT secret file {path} is empty")
    if secret.lstrip().startswith((b"-----BEGIN", b"ssh-", b'{"')):
        raise StartError(f"the JWT secret file {path} holds a key, not an HS256 secret; use --jwks-url")
    if secret.startswith((b"\xff\xfe", b"\xfe\xff")) and b"\0" in secret:
        raise StartError(f"the JWT secret file {path} is UTF-16 text; save it as UTF-8")
    if not MIN_SECRET_BYTES <= len(secret) <= MAX_SECRET_BYTES:
        size = "too short" if len(secret) < MIN_SECRET_BYTES else "too long"
        raise StartError(
            f"the JWT secret in {path} is {size}: HS256 needs {MIN_SECRET_BYTES} to {MAX_SECRET_BYTES} bytes"
        )
    # Only a warning: the white space may be a mistake, or really part of the backend's secret.
    if secret != secret.strip():
        log.warning("the JWT secret in %s begins or ends with white space, which counts as part of it", path)
    return secret
