"""Who a caller is: the tenant of an API key or of an OIDC token."""

import hashlib
import json
import logging
import re
import urllib.request
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import jwt

from sartor.errors import MisconfiguredError, UnauthenticatedError, UnavailableError
from sartor.keys import TENANT_NAME, digest_of
from sartor.rpc import transport
from sartor.settings import Settings

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]
ONLY_TENANT = "default"
LEEWAY_S, TIMEOUT_S = 30, 5

logger = logging.getLogger(__name__)


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys: tuple[tuple[int, int], dict[str, str]] = ((0, 0), {})
        if settings.api_keys_file:
            self._tenants_of_keys()  # a bad file stops the start

    def __call__(self, metadata: Mapping[str, str]) -> str:
        if not self._settings.authenticates:
            return ONLY_TENANT
        scheme, _, secret = metadata.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise UnauthenticatedError(
                "NO_CREDENTIALS", "The call needs `authorization: Bearer KEY`: set SARTOR_TOKEN."
            )
        if self._settings.api_keys_file and (tenant := self._tenants_of_keys().get(digest_of(secret))):
            return tenant
        if self._settings.oidc_issuer and secret.count(".") == 2:
            return self._tenant_of_token(secret)
        raise _refused("the key is unknown")

    def _tenants_of_keys(self) -> dict[str, str]:
        """Read again whenever the file changes, so that a key is revoked without a restart."""
        path = self._settings.api_keys_file
        assert path is not None
        try:
            if (version := (path.stat().st_mtime_ns, path.stat().st_size)) != self._keys[0]:
                rows = [
                    words
                    for line in path.read_text("utf-8-sig").splitlines()
                    if (words := line.partition("#")[0].split())
                ]
                if not all(re.fullmatch(f"{TENANT_NAME} [0-9a-f]{{64}}", " ".join(words)) for words in rows):
                    raise ValueError("a line is not a tenant and a digest from `sartor key`")
                self._keys = version, {digest: tenant for tenant, digest in rows}
        except (OSError, ValueError) as error:
            logger.error("Cannot use %s: %s", path, error)
            raise MisconfiguredError(
                "BAD_KEYS_FILE", "SARTOR_API_KEYS_FILE cannot be used. The log has the cause."
            ) from None
        return self._keys[1]

    @cached_property
    def _signing_keys(self) -> jwt.PyJWKClient:
        url = f"{str(self._settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration"
        with urllib.request.urlopen(_trusted(url), timeout=TIMEOUT_S) as response:
            return jwt.PyJWKClient(_trusted(json.load(response)["jwks_uri"]), timeout=TIMEOUT_S)

    def _tenant_of_token(self, token: str) -> str:
        settings = self._settings
        try:
            key = self._signing_keys.get_signing_key_from_jwt(token)
            required: Any = {"require": ["exp", settings.oidc_tenant_claim]}
            claims = jwt.decode(
                token,
                key,
                ALGORITHMS,
                required,
                audience=settings.oidc_audience,
                issuer=settings.oidc_issuer,
                leeway=LEEWAY_S,
            )
        except (OSError, KeyError, json.JSONDecodeError, jwt.PyJWKClientConnectionError) as error:
            logger.warning("Cannot fetch the OIDC issuer's keys: %s", error)
            raise UnavailableError("ISSUER_UNAVAILABLE", "The server cannot reach its OIDC issuer.") from None
        except jwt.PyJWTError as error:
            raise _refused(type(error).__name__) from None
        if not isinstance(name := claims[settings.oidc_tenant_claim], str) or not name:
            raise _refused("its tenant claim is not a name")
        # The dot keeps these apart from names that are used as they are.
        return name if re.fullmatch(TENANT_NAME, name) else f"oidc.{hashlib.sha256(name.encode()).hexdigest()[:32]}"


def _trusted(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (parts.scheme == "http" and transport.is_local(parts.netloc)):
        raise MisconfiguredError("BAD_ISSUER", "The OIDC issuer and its keys must be served over HTTPS.")
    return url


def _refused(cause: str) -> UnauthenticatedError:
    return UnauthenticatedError("BAD_CREDENTIALS", f"The credentials were refused: {cause}.")
