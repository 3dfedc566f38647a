"""What the API says of an outfit."""

from collections.abc import Sequence

from sartor.outfit import Outfit
from sartor.rpc.messages import category_to_message
from sartor.v1 import types_pb2


def summary_of(outfit: Outfit, glb: bytes, animation_s: float = 0.0, people: Sequence[types_pb2.Person] = ()) -> bytes:
    """A serialised `Outfit` message."""
    layers = [
        types_pb2.Layer(
            category=category_to_message(x.category),
            style=x.style,
            triangle_count=len(x.faces),
            seen_share=x.seen_share,
            guessed=x.guessed,
        )
        for x in outfit.layers
    ]
    summary = types_pb2.Outfit(height_m=outfit.height_m, layers=layers, size_bytes=len(glb), animation_s=animation_s)
    summary.people.extend(people)
    summary.height_source = height_source_of(outfit)
    return summary.SerializeToString()


def height_source_of(outfit: Outfit) -> types_pb2.HeightSource.ValueType:
    return types_pb2.HeightSource.Value(f"HEIGHT_SOURCE_{outfit.height_source.name}")
