"""Prints OTLP profile files as a JSON list, decoded by OpenTelemetry's own Python classes."""

import json
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.profiles.v1development.profiles_pb2 import ProfilesData


def decode(path: str) -> dict[str, object]:
    message = ProfilesData.FromString(Path(path).read_bytes())
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise ValueError(f"{path} has fields that OTLP does not")
    return MessageToDict(message, always_print_fields_with_no_presence=True)


json.dump([decode(path) for path in sys.argv[1:]], sys.stdout)
