"""Writes docs/reference.md from the comments of the protos. `make generate` gives it their descriptor set."""

import sys
from pathlib import Path

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

PUBLIC = ("sartor/v1/orchestrator.proto", "sartor/v1/types.proto")
# Field numbers in descriptor.proto, by which a comment says where it belongs.
MESSAGES, ENUMS, SERVICES, MEMBERS = 4, 5, 6, 2


def linked(type_name):
    name = type_name.removeprefix(".sartor.v1.")
    return f"`{name[1:]}`" if name.startswith(".") else f"[{name}](#{name.lower()})"


def method_cell(method):
    ends = ((method.client_streaming, method.input_type), (method.server_streaming, method.output_type))
    return " → ".join("stream " * streams + linked(name) for streams, name in ends)


def field_cell(field):
    scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    label = "repeated " * (field.label == field.LABEL_REPEATED) + "optional " * field.proto3_optional
    return label + (linked(field.type_name) if field.type_name else scalar)


def sections(file):
    comments = {tuple(x.path): " ".join(x.leading_comments.split()) for x in file.source_code_info.location}
    for number, items, members, heading, cell in (
        (SERVICES, file.service, "method", "method | messages", method_cell),
        (MESSAGES, file.message_type, "field", "field | type", field_cell),
        (ENUMS, file.enum_type, "value", "value | number", lambda value: value.number),
    ):
        for place, item in enumerate(items):
            yield f"\n## {item.name}\n\n{comments[number, place]}\n\n| {heading} | |\n| --- | --- | --- |"
            for row, member in enumerate(getattr(item, members)):
                yield f"| `{member.name}` | {cell(member)} | {comments[number, place, MEMBERS, row]} |"


if __name__ == "__main__":
    files = {file.name: file for file in FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes()).file}
    print("# API reference\n\n`make generate` writes this page from `protos/sartor/v1`. See also [the API](api.md).")
    print(*(text for name in PUBLIC for text in sections(files[name])), sep="\n")
