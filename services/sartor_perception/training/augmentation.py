"""Makes street photos look like the other pictures that people bring: cut-outs, renders, groups, poor cameras."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

from sartor.categories import Category
from sartor_perception.network import CLASSES, OCCLUDER, PADDING, SCENERY
from sartor_perception.training.batches import BACKDROP, BYSTANDER, IN_FRONT, Batch, chance, uniform

SKIN = (0.85, 0.66, 0.55)


def augment(batch: Batch, class_of_style: Int[Tensor, "styles"]) -> Batch:
    classes = class_of_style[batch.styles]
    rendered = chance(0.08, batch.image, 1, 1, 1)
    image = torch.where(rendered, _untextured(batch.image, classes), _dyed(batch.image, classes))
    plain = rendered | chance(0.18, image, 1, 1, 1)
    image = torch.lerp(image, _plain_backdrop(image), _soften(classes == SCENERY) * plain)
    batch = _with_bystanders(replace(batch, image=image))
    return _through_another_camera(batch)


def into_the_street(
    people: Batch, street: Batch, scenery: Float[Tensor, "B 3 H W"], class_of_style: Int[Tensor, "styles"]
) -> Batch:
    """Gives some synthetic people a real backdrop, and the bags and hats of real people."""
    image = _dyed(people.image, class_of_style[people.styles])
    image = torch.lerp(image, scenery, (1 - people.maps[:, :1]) * chance(0.5, image, 1, 1, 1))
    lenders = torch.arange(len(image), device=image.device) % len(street.image)
    lent = (class_of_style[street.styles[lenders]] == OCCLUDER) & people.in_photo[:, 0] & chance(0.4, image, 1, 1)
    image = torch.lerp(image, street.image[lenders], _soften(lent))
    return _through_another_camera(replace(people, image=image, styles=torch.where(lent, IN_FRONT, people.styles)))


def _soften(mask: Tensor) -> Float[Tensor, "B 1 H W"]:
    mask = mask[:, None].float()
    return (mask + F.avg_pool2d(mask, 3, 1, 1, count_include_pad=False)) / 2


def _paint(palette: Float[Tensor, "B C classes"], classes: Int[Tensor, "B H W"]) -> Float[Tensor, "B C H W"]:
    index = classes.flatten(1)[:, None].expand(-1, palette.shape[1], -1)
    return palette.gather(2, index).view(len(classes), -1, *classes.shape[1:])


def _dyed(image: Float[Tensor, "B 3 H W"], classes: Int[Tensor, "B H W"]) -> Float[Tensor, "B 3 H W"]:
    """Gives some garments another colour, so that the parser goes by their cut."""
    dyed = chance(0.25, image, 1, 1) & chance(0.6, image, 1, CLASSES)
    dyed[:, :, [Category.BODY, SCENERY]] = False
    gamma = (uniform(-0.45, 0.45, image, 3, CLASSES) + uniform(-0.5, 0.4, image, 1, CLASSES)) * dyed
    return image.clamp(min=1e-3) ** _paint(gamma.exp(), classes)


def _untextured(image: Float[Tensor, "B 3 H W"], classes: Int[Tensor, "B H W"]) -> Float[Tensor, "B 3 H W"]:
    """One colour a layer, under the photo's broad shading, as in a render of a plain 3D figure."""
    masks = (classes[:, None] == torch.arange(CLASSES, device=image.device)[:, None, None]).float()
    light = image.mean(dim=1, keepdim=True) + 0.15
    shares, lit = (F.avg_pool2d(F.avg_pool2d(maps, 4), 5, 1, 2) for maps in (masks, masks * light))
    means = lit.sum(dim=(2, 3), keepdim=True) / (shares.sum(dim=(2, 3), keepdim=True) + 1e-4)
    shading = F.interpolate((lit + 1e-4) / (shares * means + 1e-4), classes.shape[1:], mode="bilinear")
    shading = shading.gather(1, classes[:, None]) ** uniform(0.1, 0.6, image, 1, 1, 1)
    palette = uniform(0.15, 0.75, image, 1, CLASSES) + uniform(-0.22, 0.22, image, 3, CLASSES)
    palette[:, :, Category.BODY] = image.new_tensor(SKIN) * uniform(0.5, 1.1, image, 1)
    flat = (_paint(palette, classes) * shading).clamp(0, 1)
    return torch.where((classes[:, None] == Category.BODY) & chance(0.5, image, 1, 1, 1), image, flat)


def _plain_backdrop(image: Float[Tensor, "B 3 H W"]) -> Float[Tensor, "B 3 H W"]:
    colour = uniform(0, 1.3, image, 1, 1, 1).sqrt() + uniform(-0.3, 0.3, image, 3, 1, 1) * chance(0.3, image, 1, 1, 1)
    gradient = uniform(-0.12, 0.12, image, 1, 3, 2) * chance(0.5, image, 1, 1, 1)
    return F.interpolate(colour + gradient, image.shape[2:], mode="bilinear").clamp(0, 1)


def _with_bystanders(batch: Batch) -> Batch:
    """Stands the person of the next photo beside this one, behind or in front."""
    image, styles = batch.image, batch.styles
    width = image.shape[3]
    shift = uniform(0.3, 0.55, image, 1, 1) * torch.where(chance(0.5, image, 1, 1), -width, width)
    columns = torch.arange(width, device=image.device) + shift.long()
    source = columns.clamp(0, width - 1).expand_as(styles)
    other = (styles.roll(1, 0).gather(2, source) != BACKDROP) & (columns == source) & chance(0.2, image, 1, 1)
    in_front = chance(0.25, image, 1, 1)
    other &= (in_front | (styles == BACKDROP)) & batch.in_photo[:, 0]
    image = torch.lerp(image, image.roll(1, 0).gather(3, source[:, None].expand_as(image)), _soften(other))
    covering = torch.where(styles == BACKDROP, BYSTANDER, IN_FRONT)
    return replace(batch, image=image, styles=torch.where(other & in_front, covering, styles))


def _through_another_camera(batch: Batch) -> Batch:
    image = batch.image

    def each(low: float, high: float, channels: int = 1) -> Tensor:
        return uniform(low, high, image, channels, 1, 1)

    saturation = each(0.6, 1.4) * chance(0.95, image, 1, 1, 1)
    image = torch.lerp(image.mean(dim=1, keepdim=True).expand_as(image), image, saturation)
    image = (image * each(0.75, 1.2) * each(0.93, 1.07, 3) + each(-0.05, 0.05)).clamp(0, 1) ** each(-0.3, 0.3).exp()
    for factor in (2, 4):
        coarse = F.interpolate(F.avg_pool2d(image, factor), image.shape[2:], mode="bilinear")
        image = torch.where(chance(0.2 / factor, image, 1, 1, 1), coarse, image)
    image = (image + torch.randn_like(image) * each(-0.06, 0.03).clamp(min=0)).clamp(0, 1)
    return replace(batch, image=torch.where(batch.in_photo, image, PADDING / 255))
