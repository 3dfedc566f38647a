"""DeClotH's table 4: how well each prior's samples of garments fill their silhouettes."""

import argparse
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from scipy.ndimage import binary_fill_holes

from sartor.formats.glb_reader import read_glb
from sartor.guidance.queries import Model, Query
from sartor.guidance.shots import Shots
from sartor.guidance.skeleton import Skeleton
from sartor.rendering.views import View
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers

STEPS, BATCH, SHEET_COLUMNS = 20, 16, 10
WHITE = 0.94  # a sample's pixel is background if it is over this in every channel


def cases(paths, size, random):
    """Each garment in colour from one of the paper's random cameras, its true silhouette, and the skeleton alone."""
    for path in paths:
        outfit = read_glb(path.read_bytes())
        shots = Shots(outfit, size, normals=False)
        for number in shots.garments:
            shot, layer = shots.garment(number, random), outfit.layers[number]
            mask = View.of(shot.camera.pixels(outfit.posed(layer)), layer.faces, shot.camera.size).mask
            yield shot, mask, Skeleton(outfit).drawn(shot.camera)


def sampled(scorers, model, conditions, prompts):
    queries = [
        Query(model, np.zeros(condition.shape, np.float32), condition, prompt, seed)
        for seed, (condition, prompt) in enumerate(zip(conditions, prompts, strict=True))
    ]
    batches = [scorers[model].samples(queries[n : n + BATCH], STEPS) for n in range(0, len(queries), BATCH)]
    return torch.cat(batches).permute(0, 2, 3, 1).cpu().numpy()


def cloth_iou(sample, mask):
    drawn = binary_fill_holes(cv2.resize(sample, mask.shape).min(2) < WHITE)
    return (drawn & mask).sum() / (drawn | mask).sum()


def clip_scorer(name):
    """Hessel et al. 2021: 2.5 times the cosine, or zero."""
    from transformers import CLIPModel, CLIPProcessor

    model, processor = CLIPModel.from_pretrained(name).eval(), CLIPProcessor.from_pretrained(name)

    @torch.inference_mode()
    def score(sample, prompt):
        output = model(**processor(text=[prompt], images=[np.uint8(255 * sample)], return_tensors="pt"))
        return 2.5 * max(float((output.text_embeds * output.image_embeds).sum()), 0)

    return score


def sheet(scorers, paths, size, full):
    """For cloth and then for people: a row of conditions, of colours, and of normals."""
    outfits, strips = [read_glb(path.read_bytes()) for path in paths[-SHEET_COLUMNS:]], []
    for cloth, normals in product((True, False), (False, True)):
        random, each = np.random.default_rng(1), [Shots(outfit, size, normals=normals) for outfit in outfits]
        shots = [x.garment(x.garments[-1], random) if cloth else x.human(random, dressed=True) for x in each]
        conditions, prompts = [shot.condition for shot in shots], [shot.prompt for shot in shots]
        strips += [] if normals else [np.array(conditions) / 255]
        strips.append(sampled(scorers, Model.of(cloth=cloth, full=full), conditions, prompts))
    rows = [np.hstack([cv2.resize(x, (128, 128), interpolation=cv2.INTER_CUBIC) for x in strip]) for strip in strips]
    return Image.fromarray(np.uint8(255 * np.vstack(rows).clip(0, 1)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outfits", type=Path, help="a folder of GLB files that the priors were not trained on")
    parser.add_argument("--sheet", type=Path, help="a PNG of conditions and samples")
    parser.add_argument("--clip", help="a CLIP model's name or folder, for CLIP-Score")
    parser.add_argument("--full", action="store_true", help="the full-size priors")
    arguments = parser.parse_args()
    scorers, clip = Scorers(Settings()), arguments.clip and clip_scorer(arguments.clip)
    cloth, human = (Model.of(cloth=x, full=arguments.full) for x in (True, False))
    size, paths = min(512, 2 * scorers[cloth].prior.size), sorted(arguments.outfits.glob("*.glb"))
    shots, masks, skeletons = zip(*cases(paths, size, np.random.default_rng(0)), strict=True)
    conditions, prompts = [shot.condition for shot in shots], [shot.prompt for shot in shots]
    rows = {
        "HumanDiffusion": sampled(scorers, human, skeletons, prompts),
        "ClothDiffusion": sampled(scorers, cloth, conditions, prompts),
    }
    print(f"{len(shots)} garments\n\n| | Cloth-IoU | CLIP-Score |\n| --- | --- | --- |")
    for name, samples in rows.items():
        score = f"{np.mean(list(map(clip, samples, prompts))):.3f}" if clip else "not measured"
        print(f"| {name} | {np.mean(list(map(cloth_iou, samples, masks))):.3f} | {score} |")
    if arguments.sheet:
        sheet(scorers, paths, size, arguments.full).save(arguments.sheet)


if __name__ == "__main__":
    main()
