"""The paper's figure 3: one backbone, and a head for each layer of each strategy."""

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from sartor.devices import fast_precision
from sartor.geometry.mesh import Points
from sartor.strategies import STRATEGIES
from sartor_layering.backbones.dgcnn import Dgcnn
from sartor_layering.backbones.grouping import mlp
from sartor_layering.backbones.point_transformer import PointTransformer
from sartor_layering.backbones.pointnet2 import PointNet2

Backbone = PointNet2 | Dgcnn | PointTransformer
BACKBONES: dict[str, type[Backbone]] = {"pointnet2": PointNet2, "dgcnn": Dgcnn, "point-transformer": PointTransformer}
LAYERS = [layer for layers in STRATEGIES.values() for layer in layers]


def inputs(points: Points, normals: Points) -> Float[np.ndarray, "N 6"]:
    return np.hstack([points - points.mean(0), normals], dtype=np.float32)


class Multilayer(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.heads = nn.ModuleList(
            nn.Sequential(mlp(backbone.width, 32), nn.Linear(32, len(x.classes))) for x in LAYERS
        )

    def forward(self, clouds: Float[Tensor, "B N 6"]) -> list[Tensor]:
        features = self.backbone(clouds[..., :3], clouds)
        return [head(features).float() for head in self.heads]

    @torch.no_grad()
    def labels(self, points: Points, normals: Points) -> UInt8[np.ndarray, "N L"]:
        """For every layer of LAYERS. The scan is dealt into random parts of the size that the backbone trains on."""
        device, size = next(self.parameters()).device, self.backbone.points
        parts = np.resize(np.random.default_rng(0).permutation(len(points)), (-(-len(points) // size), size))
        clouds, labels = torch.from_numpy(inputs(points, normals)), np.empty((len(points), len(LAYERS)), np.uint8)
        for part in parts:
            with fast_precision(device):
                logits = self(clouds[None, part].to(device))
            labels[part] = torch.stack([x[0].argmax(1) for x in logits], 1).cpu().numpy()
        return labels
