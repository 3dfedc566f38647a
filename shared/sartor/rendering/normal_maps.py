"""The normal loss: how far the layers' normals are from perception's, seen from the front and from behind."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from sartor.compiled import arrays, kernel
from sartor.gradients import known
from sartor.images import resized
from sartor.observation import Observation
from sartor.outfit import Layer
from sartor.rendering.camera import Camera
from sartor.rendering.label_view import LabelView
from sartor.rendering.rasteriser import from_behind
from sartor.rendering.topology import Topology
from sartor.threads import in_parallel

BACK_TRUST = 0.3
OUTLIER = 0.35  # a normal further than this from its target pulls no harder
SLIVER = 1e-10  # without it, the gradients of thin faces would be huge
BLUR_CELLS = 5  # across the box that blurs


class NormalMaps:
    """Sums the maps over each face's pixels every few steps, so that the steps between need no rendering."""

    def __init__(
        self,
        layers: Sequence[Layer],
        observation: Observation,
        camera: Camera,
        size: int,
        every: int,
        device: str,
        blur: float = 0.0,
    ) -> None:
        """With `blur`, only relief finer than that many metres counts: broad shape is left to other terms."""
        self._blur = blur
        self._topology: Topology
        assert observation.normals is not None
        self._view, self._every, self._calls = LabelView(layers, observation, camera, size, device), every, 0
        self._camera = self._view.camera
        maps = torch.from_numpy(np.stack([resized(side, self._camera.size) for side in observation.normals])).to(device)
        self._maps = maps.view(2, -1, 3) @ maps.new_tensor(camera.to_world[:3, :3].T)

    def loss(self, posed: Float[Tensor, "V 3"], topology: Topology) -> Float[Tensor, ""]:
        """The squared difference of unit normals, integrated over square metres at the figure's distance."""
        if self._calls % self._every == 0 or topology is not self._topology:
            self._topology = topology
            self._gather(posed.detach())
        self._calls += 1
        if posed.device.type != "cpu":
            return miss_in_torch(posed, self._faces, self._targets, self._areas)
        return miss(posed, self._faces, self._targets, self._areas)

    def _gather(self, posed: Float[Tensor, "V 3"]) -> None:
        screen, normals = self._camera.project(posed), _normals(posed, self._topology.faces)
        metres_a_pixel = float(screen[:, 2].mean()) / self._camera.focal

        def summed(view: Tensor, maps: Tensor) -> Float[Tensor, "F 3"]:
            # A pixel speaks only for the layer that it shows, and never for the inside of a garment.
            pixels, face = self._view.agreeing(view, self._topology)
            targets, own = maps.index_select(0, pixels), normals.index_select(0, face)
            if self._blur:
                targets -= _blurred(targets - own, pixels, self._camera.size, self._blur / metres_a_pixel)
            agree = (own * targets) @ own.new_ones(3, 1) > 0
            return torch.zeros_like(normals).index_add_(0, face, targets * agree)

        front, back = in_parallel(summed, (screen, from_behind(screen)), self._maps)
        sums = front + BACK_TRUST * back
        pixels = sums.norm(dim=1)
        seen = pixels.nonzero()[:, 0]
        self._faces, sums, pixels = (x.index_select(0, seen) for x in (self._topology.faces, sums, pixels))
        self._targets, self._areas = sums / pixels[:, None], pixels * metres_a_pixel**2


def miss(
    points: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], targets: Float[Tensor, "F 3"], areas: Float[Tensor, " F"]
) -> Float[Tensor, ""]:
    total, gradient = _miss(*arrays(points, faces, targets, areas))
    return known(torch.tensor(total), points, torch.from_numpy(gradient))


def miss_in_torch(
    points: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], targets: Float[Tensor, "F 3"], areas: Float[Tensor, " F"]
) -> Float[Tensor, ""]:
    squared = (_normals(points, faces) - targets).square().sum(1)
    return (areas * 2 * OUTLIER * ((squared + OUTLIER**2).sqrt() - OUTLIER)).sum()


@kernel
def _miss(points: np.ndarray, faces: np.ndarray, targets: np.ndarray, areas: np.ndarray) -> tuple[float, np.ndarray]:
    total, gradient = 0.0, np.zeros_like(points)
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ux, uy, uz = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        vx, vy, vz = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        scale = 1 / np.sqrt(x * x + y * y + z * z + SLIVER)
        x, y, z = x * scale, y * scale, z * scale
        dx, dy, dz = x - targets[face, 0], y - targets[face, 1], z - targets[face, 2]
        root, along = np.sqrt(dx * dx + dy * dy + dz * dz + OUTLIER**2), dx * x + dy * y + dz * z
        total += areas[face] * 2 * OUTLIER * (root - OUTLIER)
        pull = areas[face] * 2 * OUTLIER * scale / root
        x, y, z = pull * (dx - along * x), pull * (dy - along * y), pull * (dz - along * z)
        on_u, on_v = (
            (vy * z - vz * y, vz * x - vx * z, vx * y - vy * x),
            (y * uz - z * uy, z * ux - x * uz, x * uy - y * ux),
        )
        for axis in range(3):
            gradient[a, axis] -= on_u[axis] + on_v[axis]
            gradient[b, axis] += on_u[axis]
            gradient[c, axis] += on_v[axis]
    return total, gradient


def _blurred(
    values: Float[Tensor, "N 3"], pixels: Int[Tensor, " N"], size: tuple[int, int], reach: float
) -> Float[Tensor, "N 3"]:
    """Twice by a box that reaches so many pixels each way, over a coarse grid."""
    cell = 2 * reach / BLUR_CELLS
    width, height = (int(side / cell) + 1 for side in size)
    x, y = (pixels % size[0] + 0.5) / cell, (pixels // size[0] + 0.5) / cell
    weighted = functional.pad(values, (0, 1), value=1.0)
    sums = values.new_zeros(height * width, 4).index_add_(0, y.long() * width + x.long(), weighted)
    sums = sums.T.reshape(1, 4, height, width)
    for _ in range(2):
        sums = functional.avg_pool2d(sums, BLUR_CELLS, 1, BLUR_CELLS // 2)
    places = torch.stack([2 * x / width - 1, 2 * y / height - 1], 1)[None, None]
    means = sums[:, :3] / (sums[:, 3:] + 1e-3 * cell**2)
    return functional.grid_sample(means, places, "bilinear", "border", align_corners=False)[0, :, 0].T


def _normals(points: Float[Tensor, "V 3"], faces: Tensor) -> Float[Tensor, "F 3"]:
    first, second, third = points.index_select(0, faces.T.flatten()).view(3, -1, 3)
    normals = torch.linalg.cross(second - first, third - first)
    return normals * (normals.square() @ normals.new_ones(3, 1) + SLIVER).rsqrt()
