"""Queries as the tensors of the Triton model in deploy/model_repository."""

from collections.abc import Mapping

import numpy as np

from sartor.guidance.queries import MOST_PROMPT_BYTES, Model, Query

MODEL = "guidance"
INPUTS, OUTPUT = ("prior", "pixels", "condition", "prompt", "seed"), "gradient"


def to_tensors(query: Query) -> dict[str, np.ndarray]:
    """A batch of one. The prompt is padded bytes, as Triton's strings crash its Python backend under NumPy 2."""
    prompt = np.frombuffer(query.prompt.encode().ljust(MOST_PROMPT_BYTES, b"\0"), np.uint8)
    values = np.array([query.model], np.int32), query.pixels, query.condition, prompt, np.array([query.seed], np.int64)
    return {name: np.asarray(value)[None] for name, value in zip(INPUTS, values, strict=True)}


def from_tensors(tensors: Mapping[str, np.ndarray]) -> list[Query]:
    return [
        Query(Model(prior.item()), pixels, condition, prompt.tobytes().rstrip(b"\0").decode(), seed.item())
        for prior, pixels, condition, prompt, seed in zip(*(tensors[name] for name in INPUTS), strict=True)
    ]
