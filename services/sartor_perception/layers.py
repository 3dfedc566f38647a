"""What the heads are built of: context from the backbone's features, and a decoder that adds the image's detail."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from sartor_perception.backbone import Features, standardise

CONTEXT_WIDTH = 192


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def double(maps: Tensor) -> Tensor:
    with torch.autocast(maps.device.type, enabled=False):  # it would widen these large maps to float32
        return F.interpolate(maps, scale_factor=2.0, mode="bilinear")


class Context(nn.Module):
    """Lets every patch see its neighbours and then the whole figure, since a garment is named as a whole."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.Dropout2d(0.2), convolution(channels, CONTEXT_WIDTH, kernel=1))
        self.place = nn.Conv2d(2, CONTEXT_WIDTH, 1)
        self.near = convolution(CONTEXT_WIDTH, CONTEXT_WIDTH)
        self.norm = nn.LayerNorm(CONTEXT_WIDTH)
        self.far = nn.MultiheadAttention(CONTEXT_WIDTH, 3, batch_first=True)

    def forward(self, features: Features) -> Float[Tensor, "B C h w"]:
        maps = self.reduce(features.patches)
        rows, columns = (torch.linspace(-1, 1, side, device=maps.device) for side in maps.shape[2:])
        maps = maps + self.place(torch.stack(torch.meshgrid(rows, columns, indexing="ij"))[None])
        maps = maps + self.near(maps)
        tokens = self.norm(maps.flatten(2).mT)
        gathered = self.far(tokens, tokens, tokens, need_weights=False)[0]
        return maps + F.dropout(gathered, 0.1, self.training).mT.reshape(maps.shape)


class Decoder(nn.Module):
    """Works on any part of the image, which lets training use small crops."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.spread = nn.Sequential(nn.Conv2d(CONTEXT_WIDTH, 9 * 32, 1), nn.PixelShuffle(3))
        self.coarse = nn.Conv2d(CONTEXT_WIDTH, outputs, 1)
        self.down = nn.ModuleList(
            nn.Sequential(convolution(inputs, width, stride=2), convolution(width, width))
            for inputs, width in ((3, 16), (16, 32), (32, 32))
        )
        self.up = nn.ModuleList([
            nn.Sequential(convolution(32 + outputs + 32, 64), convolution(64, 64), convolution(64, 32)),
            nn.Sequential(convolution(32 + 32, 32), convolution(32, 16)),
            convolution(16 + 16, 16),
        ])  # fmt: skip
        self.corrections = nn.ModuleList(nn.Conv2d(width, outputs, 1) for width in (32, 16, 16))
        for layer in (self.coarse, *self.corrections.children()):
            layer.get_parameter("weight").data.mul_(0.1)  # so that training starts near a neutral guess

    def forward(
        self, context: Float[Tensor, "B C h w"], image: Float[Tensor, "B 3 H W"]
    ) -> Float[Tensor, "B N H/2 W/2"]:
        details = [standardise(image).contiguous(memory_format=torch.channels_last)]
        for stage in self.down:
            details.append(stage(details[-1]))
        result = F.interpolate(self.coarse(context).float(), scale_factor=3.0, mode="bilinear")
        maps = torch.cat([self.spread(context), result], 1).to(details[-1].dtype)
        for level, (stage, correction) in enumerate(zip(self.up, self.corrections, strict=True)):
            if level:
                maps, result = double(maps), double(result)
            maps = stage(torch.cat([maps, details.pop()], 1).contiguous(memory_format=torch.channels_last))
            result = result + correction(maps)
        return result
