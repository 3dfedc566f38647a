"""API keys. A server keeps only their digests."""

import hashlib
import secrets

TENANT_NAME = "[a-z0-9][a-z0-9-]{0,62}"


def new_key() -> str:
    return f"sartor_{secrets.token_urlsafe(32)}"


def digest_of(key: str) -> str:
    """A key is random and long, so a quick hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()
