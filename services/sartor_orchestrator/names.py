"""How a tenant's resources are named, to the tenant and in storage."""

from __future__ import annotations

import hashlib
import re
import secrets
from dataclasses import dataclass

from sartor.errors import BadInputError, NotFoundError

_ID_DIGITS = 16


@dataclass(frozen=True)
class Key:
    """Callers see only the id, so no name can reach into another tenant. An outfit has the key of its job."""

    tenant: str
    id: str

    @classmethod
    def new(cls, tenant: str) -> Key:
        return cls(tenant, secrets.token_hex(_ID_DIGITS // 2))

    @classmethod
    def of_request(cls, tenant: str, request_id: str) -> Key:
        return cls(tenant, hashlib.sha256(request_id.encode()).hexdigest()[:_ID_DIGITS])

    @classmethod
    def of_name(cls, tenant: str, collection: str, name: str) -> Key:
        match = re.fullmatch(rf"{collection}/([0-9a-f]{{{_ID_DIGITS}}})", name)
        if not match:
            raise BadInputError(
                "INVALID_NAME", f"{name[:80]!r} is not `{collection}/` followed by {_ID_DIGITS} hexadecimal digits."
            )
        return cls(tenant, match[1])

    @classmethod
    def of_path(cls, path: str) -> Key:
        return cls(*path.split("/"))

    @property
    def path(self) -> str:
        return f"{self.tenant}/{self.id}"

    def name(self, collection: str) -> str:
        return f"{collection}/{self.id}"

    def not_found(self, collection: str) -> NotFoundError:
        return NotFoundError(
            f"{collection.removesuffix('s').upper()}_NOT_FOUND", f"There is no {self.name(collection)}."
        )
