"""The fields of onnx.proto that we use, declared to protobuf directly.

Importing the `onnx` package takes longer than most proofs. Fields that are not listed here pass
through parsing and serialising unchanged. A test compares this table with the package's own.
"""

from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any  # protobuf makes the classes at run time

STANDARD_DOMAINS = ("", "ai.onnx")


# Each field's number and type; a star marks a repeated field.
MESSAGES = {
    "Model": {
        "ir_version": (1, "int64"),
        "producer_name": (2, "string"),
        "graph": (7, "Graph"),
        "opset_import": (8, "*OperatorSet"),
        "metadata_props": (14, "*Entry"),
        "functions": (25, "*Function"),
    },
    "OperatorSet": {"domain": (1, "string"), "version": (2, "int64")},
    "Function": {
        "name": (1, "string"),
        "input": (4, "*string"),
        "output": (5, "*string"),
        "node": (7, "*Node"),
        "opset_import": (9, "*OperatorSet"),
        "domain": (10, "string"),
        "attribute_proto": (11, "*Attribute"),
        "overload": (13, "string"),
    },
    "Graph": {
        "node": (1, "*Node"),
        "name": (2, "string"),
        "initializer": (5, "*Tensor"),
        "input": (11, "*ValueInfo"),
        "output": (12, "*ValueInfo"),
        "sparse_initializer": (15, "*SparseTensor"),
    },
    "SparseTensor": {"values": (1, "Tensor")},
    "Node": {
        "input": (1, "*string"),
        "output": (2, "*string"),
        "name": (3, "string"),
        "op_type": (4, "string"),
        "attribute": (5, "*Attribute"),
        "domain": (7, "string"),
        "overload": (8, "string"),
    },
    "Attribute": {
        "name": (1, "string"),
        "f": (2, "float"),
        "i": (3, "int64"),
        "s": (4, "bytes"),
        "t": (5, "Tensor"),
        "floats": (7, "*float"),
        "ints": (8, "*int64"),
        "strings": (9, "*bytes"),
        "type": (20, "int32"),
        "ref_attr_name": (21, "string"),
    },
    "Tensor": {
        "dims": (1, "*int64"),
        "data_type": (2, "int32"),
        "float_data": (4, "*float"),
        "int32_data": (5, "*int32"),
        "string_data": (6, "*bytes"),
        "int64_data": (7, "*int64"),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
        "double_data": (10, "*double"),
        "external_data": (13, "*Entry"),
        "data_location": (14, "int32"),
    },
    "Entry": {"key": (1, "string"), "value": (2, "string")},
    "ValueInfo": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor_type": (1, "TensorType")},
    "TensorType": {"elem_type": (1, "int32"), "shape": (2, "Shape")},
    "Shape": {"dim": (1, "*Dimension")},
    "Dimension": {"dim_value": (1, "int64"), "dim_param": (2, "string")},
}


def operator_name(node: Message) -> str:
    return str(node.op_type if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}")


def _model_class() -> Message:
    # Edition 2023 tells an absent field from a zero, as onnx.proto does, and also checks UTF-8.
    file = descriptor_pb2.FileDescriptorProto(
        name="onnx.proto", syntax="editions", edition=descriptor_pb2.EDITION_2023
    )
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            kind = declared.removeprefix("*")
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_OPTIONAL if kind == declared else field.LABEL_REPEATED
            if kind in MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


ModelProto = _model_class()


def fresh_prefix(graph: Message) -> str:
    """No tensor's name starts with it."""
    names = [name for node in graph.node for name in (*node.input, *node.output)]
    return str(max(names + [x.name for x in (*graph.input, *graph.initializer)], key=len)) + "/"
