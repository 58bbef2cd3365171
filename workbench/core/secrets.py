"""Settings that name a secret in the environment, and text that never shows one."""

import os
import re
from typing import Any
from urllib.parse import quote, quote_plus

from workbench.core.errors import ConnectError
from workbench.core.kinds import Kind, Text, as_text


class SecretName(Text):
    """The name of an environment variable. What is refused is never repeated, since it may be the secret itself."""

    def convert(self, value: Any) -> str:
        if not re.fullmatch(r"([A-Z_][A-Z0-9_]*)?", name := as_text(value).strip()):
            raise ValueError("must name an environment variable, in capitals, as in SALES_PASSWORD: not the secret.")
        return name


class Address(Text):
    """A host, a URL or a path, with no credentials in it."""

    def convert(self, value: Any) -> str:
        if re.search(r"^(?![A-Za-z]:\\)[^/\\]*:[^/\\]*@|://.*[@?]", text := as_text(value).strip()):
            raise ValueError("must hold no password or signature. Those come from environment variables.")
        return text


class HasSecrets(Kind):
    def secret(self, field: str) -> str | None:
        if not getattr(self, field):
            return None
        if not (value := os.environ.get(getattr(self, field))):
            raise ConnectError(
                f"{self.name} needs the environment variable {getattr(self, field)}, which is not set. "
                "Set it where workbench is started."
            )
        return value

    def secrets(self) -> list[str]:
        names = (getattr(self, name) for name, field in self.fields().items() if isinstance(field, SecretName))
        return [value for name in names if name and (value := os.environ.get(name))]

    def hidden(self, text: str) -> str:
        """A driver may repeat a secret, a part of a connection string, or either as it is written in a URL."""
        whole = self.secrets()
        parts = [part for value in whole for part in re.findall(r"(?i)(?:key|sig|signature)=([^;&]+)", value)]
        forms = {form for v in (*whole, *parts) for form in (v, quote(v), quote(v, ""), quote_plus(v), repr(v)[1:-1])}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, "***")
        return text
