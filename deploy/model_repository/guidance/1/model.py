"""Sartor's scorer under Triton's Python backend. Tensors pass by DLPack: its own conversions need NumPy 1."""

from typing import Any

import numpy as np
import torch
import triton_python_backend_utils as backend
from torch.utils.dlpack import from_dlpack

from sartor.errors import MissingModelError
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers
from sartor_guidance.triton_tensors import INPUTS, OUTPUT, from_tensors


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        self._scorers = Scorers(Settings())
        self._scorers.load()

    def execute(self, requests: list[Any]) -> list[Any]:
        asked, refusals = {}, {}
        for number, request in enumerate(requests):
            try:
                queries = from_tensors({name: _array(request, name) for name in INPUTS})
                for query in queries:
                    self._scorers[query.model]
                asked[number] = queries
            except MissingModelError as error:  # one job's fault must not fail the others in its batch
                refusals[number] = backend.TritonError(f"{error.reason}: {error}")
        gradients = iter(self._scorers([query for queries in asked.values() for query in queries]))
        return [
            _response([next(gradients) for _ in asked[number]])
            if number in asked
            else backend.InferenceResponse([], refusals[number])
            for number in range(len(requests))
        ]


def _array(request: Any, name: str) -> np.ndarray:
    return from_dlpack(backend.get_input_tensor_by_name(request, name).to_dlpack()).numpy()


def _response(gradients: list[np.ndarray]) -> Any:
    tensor = torch.from_numpy(np.ascontiguousarray(gradients))
    return backend.InferenceResponse([backend.Tensor.from_dlpack(OUTPUT, tensor)])
