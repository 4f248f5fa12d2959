"""Building a `Gate` from its settings."""

import logging
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from edge.gate.address import TrustedProxies
from edge.gate.admit import Gate
from edge.gate.advice import advice
from edge.gate.rates import SharedRateStore
from edge.gate.servable import Unsupported, load_servable, why_unserved
from edge.gate.settings import GateSettings, StartError
from edge.gate.shadow import Shadow
from edge.logins.caller import LoginCheck
from edge.logins.fetch import Fetcher
from edge.logins.identify import CHECK_SECONDS, Identity, Logins
from edge.logins.introspection import LoginService
from edge.logins.jwks import KeySet
from edge.logins.settings import SESSION_PATH, key_path
from edge.logins.tokens import ByShape, TokenCheck, shared_secret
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
    any_backend: bool = False,
) -> AsyncIterator[Gate]:
    """Opens no connection, so the edge can start while its backend is down. Raises `StartError`.

    `any_backend` is for a carrier that forwards nothing itself, and so needs no backend's address.
    """
    backends = None if any_backend else settings.backends
    load = partial(load_servable, backends=backends, unsupported=unsupported, tests=settings.policy_tests)
    policy = _at_start(load, settings.policy)
    for warning in advice(policy, settings):
        log.warning("%s", warning)
    # It forwards nothing, so it may name a backend that this edge does not have yet.
    shadow = Shadow(_at_start(load_policy, settings.shadow_policy)) if settings.shadow_policy else None
    async with AsyncExitStack() as stack:
        rates = None
        if settings.redis_url:
            rates = SharedRateStore(settings.redis_url)
            stack.push_async_callback(rates.close)
        gate = Gate(policy, settings, identity or build_logins(settings, stack), rates, proxies, load)
        gate.shadow = shadow
        yield gate


def _at_start(load: Callable[[Path], Policy], path: Path) -> Policy:
    try:
        return load(path)
    except PolicyError as error:
        raise StartError(f"the policy {why_unserved(error)}:\n{error}") from error


def build_logins(settings: GateSettings, stack: AsyncExitStack) -> Logins:
    fetcher = Fetcher(CHECK_SECONDS)
    stack.push_async_callback(fetcher.close)
    check_cookie: LoginCheck
    check_key: LoginCheck
    check_cookie, check_key = (
        partial(LoginService(settings, settings.upstream, path, flag).check, fetcher)
        for path, flag in ((settings.session_path, "--session-path"), (key_path(settings), "--key-path"))
    )
    tokens = None
    if settings.jwt_secret_file:
        tokens = TokenCheck(shared_secret(_read_secret(settings.jwt_secret_file)), settings)
    elif settings.jwks_url:
        keys = KeySet(fetcher, settings.jwks_url)
        stack.push_async_callback(keys.close)
        tokens = TokenCheck(keys, settings)
        if settings.jwt_bearer and not settings.jwt_audience:
            log.warning(
                "with no --jwt-audience, a token that was issued for any other application is accepted"
            )
    if tokens:
        # Browsers may have a login service's cookie, while programs have the identity provider's tokens.
        asks_service = settings.jwt_bearer and settings.session_path != SESSION_PATH
        check_cookie = ByShape(tokens, check_cookie) if asks_service else tokens
        check_key = ByShape(tokens, check_key) if settings.jwt_bearer else check_key
    logins = Logins(check_cookie, check_key)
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
