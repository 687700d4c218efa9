"""An S3 bucket as the store. The address and keys come from boto3's usual variables and files."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

from trialyard.core.errors import InputError, StoreError

_CONFIG = Config(
    # On-premises servers often reject the checksums that boto3 sends by default. We verify SHA-256 ourselves.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
    s3={"addressing_style": "path"},
    max_pool_connections=32,
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "max_attempts": 3},
)
_TRANSFER = TransferConfig(max_concurrency=4)


class Bucket:
    """The `Blobs` of an S3 bucket, under a prefix."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self._bucket, _, prefix = self.url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        # With no keys boto3 would ask a cloud metadata address. Users who want that set this to "false".
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        with self._errors(""):
            self._client = boto3.Session().client("s3", config=_CONFIG)  # pyright: ignore[reportUnknownMemberType]

    def put(self, key: str, data: bytes | Path, *, new: bool = False) -> None:
        with self._errors(key):
            if isinstance(data, Path):
                with data.open("rb") as file:
                    self._client.upload_fileobj(file, self._bucket, self._prefix + key, Config=_TRANSFER)
            elif not new:
                self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)
            elif self.exists(key):  # some servers ignore the condition below
                raise FileExistsError(key)
            else:
                self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, IfNoneMatch="*")

    def get(self, key: str) -> bytes:
        with self._errors(key):
            return self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()

    def download(self, key: str, target: Path) -> None:
        with self._errors(key):
            self._client.download_file(self._bucket, self._prefix + key, str(target), Config=_TRANSFER)

    def exists(self, key: str) -> bool:
        # A listing, since the answer to HEAD cannot tell a missing key from a missing bucket.
        with self._errors(key):
            page = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + key, MaxKeys=1)
        return any(item.get("Key") == self._prefix + key for item in page.get("Contents", []))

    def names(self, folder: str) -> Iterator[str]:
        prefix = f"{self._prefix}{folder}/"
        with self._errors(folder):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/"):
                keys = [item.get("Key", "") for item in page.get("Contents", [])]
                folders = [item.get("Prefix", "") for item in page.get("CommonPrefixes", [])]
                yield from filter(None, (name.removeprefix(prefix).rstrip("/") for name in keys + folders))

    @contextmanager
    def _errors(self, key: str) -> Generator[None]:
        try:
            yield
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            if code in ("NoSuchKey", "404"):
                raise KeyError(key) from None
            if status == 412:
                raise FileExistsError(key) from None
            if code == "NoSuchBucket":
                raise InputError(f"store {self.url}: there is no bucket '{self._bucket}'; create it first") from None
            error_type = InputError if status in (401, 403) else StoreError
            raise error_type(f"store {self.url}: {error}") from None
        except NoCredentialsError:
            raise InputError(
                f"store {self.url}: no S3 keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "or AWS_EC2_METADATA_DISABLED=false to use an instance role"
            ) from None
        except (ParamValidationError, ValueError) as error:
            raise InputError(f"store {self.url}: {error}") from None
        except (BotoCoreError, Boto3Error) as error:
            raise StoreError(f"store {self.url}: {error}") from None
