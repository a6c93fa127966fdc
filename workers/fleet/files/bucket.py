"""Storage in an S3-compatible bucket."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from workers.fleet.files.errors import MissingFile, StoreUnavailable
from workers.fleet.files.storage import CHUNK, StoredFile


class Bucket:
    """`s3://[KEY:SECRET@]BUCKET[/PREFIX][?endpoint=URL&region=NAME]`."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query))
        if unknown := options.keys() - {"endpoint", "region"}:
            raise ValueError(f"WHICHOP_FILES_URL takes `endpoint` and `region`, not `{min(unknown)}`")
        if not parts.hostname:
            raise ValueError("WHICHOP_FILES_URL names no bucket")
        key = unquote(parts.username or "") or os.environ.get("AWS_ACCESS_KEY_ID")
        secret = unquote(parts.password or "") or os.environ.get("AWS_SECRET_ACCESS_KEY")
        # Left to itself boto3 would ask a cloud's metadata address for the machine's own, wider, role.
        if not key or not secret:
            raise ValueError(
                "WHICHOP_FILES_URL needs keys: s3://KEY:SECRET@BUCKET, "
                "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        self._bucket = parts.hostname
        self._prefix = f"{parts.path.strip('/')}/".lstrip("/")
        self._client = boto3.session.Session().client(
            "s3",
            endpoint_url=options.get("endpoint"),
            region_name=options.get("region") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1",
            aws_access_key_id=key,
            aws_secret_access_key=secret,
            aws_session_token=None if parts.username else os.environ.get("AWS_SESSION_TOKEN"),
            config=Config(
                defaults_mode="standard",
                # The sweep tries again, so there is no use in holding a worker for long.
                retries={"max_attempts": 2},
                # Many compatible servers lack the newer checksums, and every read checks SHA-256 anyway.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
                s3={"addressing_style": "path" if "endpoint" in options else "auto"},
            ),
        )

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, Boto3Error) as error:
            if isinstance(error, ClientError) and error.response["Error"].get("Code") == "NoSuchKey":
                raise MissingFile("a file of this job is no longer stored") from None
            raise StoreUnavailable(f"the bucket {self._bucket} cannot be used: {error}") from None

    def _objects(self, prefix: str) -> Iterator[dict[str, Any]]:
        for page in self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=prefix
        ):
            yield from page.get("Contents", ())

    def put(self, scope: str, name: str, source: Path) -> None:
        with self._asking():
            self._client.upload_file(str(source), self._bucket, f"{self._prefix}{scope}/{name}")

    def get(self, scope: str, name: str) -> Iterator[bytes]:
        with self._asking():
            answer = self._client.get_object(Bucket=self._bucket, Key=f"{self._prefix}{scope}/{name}")
            with closing(answer["Body"]) as body:
                yield from body.iter_chunks(CHUNK)

    def delete(self, scope: str) -> None:
        with self._asking():
            for found in list(self._objects(f"{self._prefix}{scope}/")):
                self._client.delete_object(Bucket=self._bucket, Key=found["Key"])

    def contents(self) -> Iterator[StoredFile]:
        with self._asking():
            for found in self._objects(self._prefix):
                scope, _, name = found["Key"].removeprefix(self._prefix).partition("/")
                yield StoredFile(scope, name, found["Size"], found["LastModified"].timestamp())

    def check(self) -> None:
        with self._asking():
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)
