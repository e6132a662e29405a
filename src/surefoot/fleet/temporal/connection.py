"""Reaching the Temporal server."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.converter import DataConverter, PayloadCodec
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from surefoot.core.values import SurefootError

_ZLIB = b"binary/zlib"


class _Compression(PayloadCodec):
    """A list of thousands of hosts is larger than a payload may be, and very repetitive."""

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [Payload(metadata={"encoding": _ZLIB}, data=zlib.compress(p.SerializeToString())) for p in payloads]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            Payload.FromString(zlib.decompress(p.data)) if p.metadata.get("encoding") == _ZLIB else p for p in payloads
        ]


@contextmanager
def explained(address: str) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise SurefootError("fleet.temporal_failed", address=address, detail=error.message) from error


async def connect(address: str) -> Client:
    """Namespace, TLS and API key come from Temporal's own variables and configuration file."""
    try:
        options = ClientConfig.load_client_connect_config()
        options["target_host"] = address
        return await Client.connect(
            **options, data_converter=replace(DataConverter.default, payload_codec=_Compression())
        )
    except (RuntimeError, ValueError) as error:
        detail = str(error).rpartition("message: ")[2].strip('"} )')
        raise SurefootError("fleet.temporal_failed", address=address, detail=detail) from error
