"""Compiles every Triton kernel to machine code for an H100, which needs no GPU."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from sartor.rendering import cuda
from sartor_reconstruction.fields import cuda as fields

TYPES = dict.fromkeys(("faces", "keys", "labels"), "*i64") | dict.fromkeys(("count", "width", "height", "rows"), "i32")
SIZES = {"FACES": cuda.FACES, "PIXELS": cuda.PIXELS, "CHANNELS": 3, "POINTS": fields.POINTS}


def build(kernel, **constants):
    constants = {name: value for name, value in (SIZES | constants).items() if name in kernel.arg_names}
    types = TYPES | {"nearest": "*i32"} | dict.fromkeys(constants, "constexpr")
    source = ASTSource(kernel, {name: types.get(name, "*fp32") for name in kernel.arg_names}, constants)
    triton.compile(source, GPUTarget("cuda", 90, 32), cuda.EXACT)


build(cuda._draw, PIXELS=cuda.PIXELS_A_FACE)
for each in (cuda._interpolate, cuda._interpolation_gradients, cuda._edge_gradients, cuda._label_cost):
    build(each)
for scatter in (False, True):
    build(fields._encode, SCATTER=scatter)
