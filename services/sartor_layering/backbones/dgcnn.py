"""Dynamic Graph CNN (Wang et al. 2019), as it is laid out for part segmentation."""

import torch
from torch import nn

from sartor_layering.backbones.grouping import Clouds, Features, gather, mlp, nearest

NEIGHBOURS = 20


class Dgcnn(nn.Module):
    width, points = 128, 2048  # its graphs cost the square of the points

    def __init__(self) -> None:
        super().__init__()
        self.edges = nn.ModuleList([mlp(12, 64, 64), mlp(128, 64, 64), mlp(128, 64)])
        self.whole = mlp(192, 1024)
        self.local = mlp(1216, 512, 256, 128)

    def forward(self, points: Clouds, features: Features) -> Features:
        index, stages = nearest(points, points, NEIGHBOURS), []
        for number, edge in enumerate(self.edges):
            if number:
                with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
                    rows = features.float()
                    closeness = torch.baddbmm(-rows.square().sum(-1)[:, None] / 2, rows, rows.mT)
                    index = closeness.topk(NEIGHBOURS, sorted=False).indices.cpu().numpy()
            own = features[:, :, None].expand(-1, -1, NEIGHBOURS, -1)
            features = edge(torch.cat([gather(features, index) - own, own], -1)).amax(2)
            stages.append(features)
        features = torch.cat(stages, -1)
        whole = self.whole(features).amax(1, keepdim=True).expand(-1, features.shape[1], -1)
        return self.local(torch.cat([features, whole], -1))
