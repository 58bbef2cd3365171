"""Object stores, through fsspec."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, ClassVar

from workbench.connections.stores import File, Store, joined
from workbench.core.errors import ConnectError
from workbench.core.kinds import Problem, Text
from workbench.core.secrets import Address, SecretName

# Each read asks the store, since an answer from a cache would verify nothing.
_FRESH = {"use_listings_cache": False, "skip_instance_cache": True}


class Bucket(Store):
    scheme: ClassVar[str]
    prefix = Text(label="Folder", doc="If given, the connection reaches only what is below it.", precedence=1)
    _files: Any = None

    @property
    def top(self) -> str:
        """Its bucket or container."""
        raise NotImplementedError

    def _connect(self) -> Any:
        raise NotImplementedError

    @property
    def files(self) -> Any:
        self._files = self._files or self._connect()
        return self._files

    def key(self, path: str) -> str:
        return joined(self.top, self.prefix.strip("/"), self.inside(path))

    def address(self, path: str) -> str:
        return f"{self.scheme}://{self.key(path)}"

    def _file(self, facts: dict[str, Any]) -> File:
        moment = facts.get("LastModified") or facts.get("last_modified")
        tag = str(facts.get("ETag") or facts.get("etag") or "").strip('"')
        path = facts["name"][len(self.key("")) :].lstrip("/")
        return File(path, facts["size"], int(moment.timestamp()) if moment else 0, tag)

    def info(self, path: str) -> File | None:
        with suppress(FileNotFoundError):
            if path.strip("/") and (facts := self.files.info(self.key(path), refresh=True))["type"] == "file":
                return self._file(facts)
        return None

    def children(self, folder: str) -> dict[str, bool]:
        try:
            listed = self.files.ls(key := self.key(folder), detail=True)
        except FileNotFoundError:
            if folder or (self.prefix and self.files.exists(self.top)):
                return {}
            raise ConnectError(f"There is no {self.top} in the connection {self.name}. Check its name.") from None
        return {name: f["type"] == "directory" for f in listed if (name := f["name"][len(key) :].strip("/"))}

    def walk(self, folder: str) -> Iterator[File]:
        if self.children(folder):  # which, unlike a search, says if it is not let in
            below = self.key(folder) + "/"
            for name, facts in self.files.find(self.key(folder), detail=True).items():
                if facts["type"] == "file" and name.startswith(below) and not name.endswith("/"):
                    yield self._file(facts)

    def open(self, path: str) -> IO[bytes]:
        file: IO[bytes] = self.files.open(self.key(path), "rb", cache_type="none")
        return file

    def upload(self, file: Path, path: str) -> None:
        self.files.put_file(str(file), self.key(path))

    def duplicate(self, path: str, to: str) -> None:
        """Within the store, where the new object appears whole."""
        self.files.cp_file(self.key(path), self.key(to))

    def delete(self, path: str) -> None:
        self.files.rm_file(self.key(path))

    def discard(self, folder: str) -> None:
        for file in list(self.walk(folder)):
            self.delete(file.path)


class S3(Bucket):
    """A bucket of Amazon S3, or of a store that speaks its protocol. Without keys, the machine's own AWS login."""

    kind, title, extra, modules, scheme = "s3", "Amazon S3", "s3", ("s3fs",), "s3"
    example = "{bucket: company-lake, key_id_env: LAKE_KEY_ID, secret_env: LAKE_SECRET}"
    bucket = Address(required=True, doc="Give the bucket's name.")
    region = Text(doc="As in eu-west-1.")
    endpoint = Address(doc="The URL of a store other than Amazon's.")
    key_id_env = SecretName(label="Variable with the access key's ID", doc="An environment variable's name.")
    secret_env = SecretName(label="Variable with the secret key", doc="An environment variable's name.")

    @property
    def top(self) -> str:
        return str(self.bucket).removeprefix("s3://").strip("/")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if bool(self.key_id_env) != bool(self.secret_env):
            yield Problem("secret_env", "Give both key_id_env and secret_env, or neither.")

    def _connect(self) -> Any:
        from s3fs import S3FileSystem

        return S3FileSystem(
            key=self.secret("key_id_env"),
            secret=self.secret("secret_env"),
            endpoint_url=self.endpoint or None,
            client_kwargs={"region_name": self.region or None},
            config_kwargs={"retries": {"max_attempts": 2}},
            **_FRESH,
        )

    def delta_options(self) -> dict[str, str]:
        options = {
            "aws_access_key_id": self.secret("key_id_env"),
            "aws_secret_access_key": self.secret("secret_env"),
            "aws_region": self.region or (self.endpoint and "us-east-1"),
            "aws_endpoint_url": self.endpoint,
            "allow_http": "true" * self.endpoint.startswith("http:"),
        }
        return {key: value for key, value in options.items() if value}


class Azure(Bucket):
    """A container of Azure Blob Storage. With an account and no secret, the machine's own Azure login."""

    kind, title, extra, modules, scheme = "azure", "Azure Blob Storage", "azure", ("adlfs",), "az"
    example = "{container: lake, connection_string_env: LAKE_CONNECTION_STRING}"
    container = Address(required=True, doc="Give the container's name.")
    connection_string_env = SecretName(
        label="Variable with the connection string", doc="An environment variable's name."
    )
    account = Address(label="Or the account", doc="The storage account's name.")
    key_env = SecretName(label="Variable with the account's key", doc="An environment variable's name.")
    sas_env = SecretName(label="Or with a shared access signature", doc="An environment variable's name.")

    @property
    def top(self) -> str:
        return str(self.container).strip("/")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if bool(self.account) == bool(self.connection_string_env):
            yield Problem("account", "Give either connection_string_env or an account.")

    def _connect(self) -> Any:
        from adlfs import AzureBlobFileSystem

        files = AzureBlobFileSystem(
            account_name=self.account or None,
            account_key=self.secret("key_env"),
            sas_token=self.secret("sas_env"),
            connection_string=self.secret("connection_string_env"),
            anon=False,
            **_FRESH,
        )
        files.service_client._config.retry_policy.total_retries = 1  # by default, a wrong address takes 90 seconds
        files.service_client._config.retry_policy.initial_backoff = 1
        return files

    def delta_options(self) -> dict[str, str]:
        given = (part.partition("=") for part in (self.secret("connection_string_env") or "").split(";"))
        parts = {key.strip().lower(): value for key, _, value in given}
        options = {
            "account_name": self.account or parts.get("accountname"),
            "account_key": self.secret("key_env") or parts.get("accountkey"),
            "sas_token": self.secret("sas_env") or parts.get("sharedaccesssignature"),
            "endpoint": parts.get("blobendpoint"),
            "allow_http": "true" * parts.get("blobendpoint", "").startswith("http:"),
        }
        return {key: value for key, value in options.items() if value}
