from dataclasses import replace

import cv2
import numpy as np
import pytest

from sartor.body.base_layer import BASE_COLOUR
from sartor.body.rig import share
from sartor.categories import CLOTH, Category
from sartor.geometry.mesh import components, face_normals, half_edges, rim_loops, unique_edges
from sartor.images import sample
from sartor.metrics.distances import chamfer
from sartor.observation import BACKGROUND
from sartor.options import Geometry, Preset, ReconstructionOptions
from sartor.rendering.pictures import picture
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers
from sartor_reconstruction.checkpoints import Checkpoints
from sartor_reconstruction.descent import Descent
from sartor_reconstruction.evidence import PhotoEvidence
from sartor_reconstruction.loading import reconstructor_of
from sartor_reconstruction.schedules import SCHEDULES, schedule_of
from sartor_reconstruction.surfaces.band import Band
from sartor_reconstruction.surfaces.hoods import hooded_garment
from sartor_reconstruction.texture.baking import baked
from sartor_reconstruction.texture.neural import NeuralTexture
from sartor_reconstruction.texture.projection import Projector
from tetrahedral_grid import volumes

DMTET = ReconstructionOptions(Preset.PREVIEW, geometry=Geometry.DMTET)


def layer_of(outfit, category):
    return next(layer for layer in outfit.layers if layer.category is category)


def torso_colours(body):
    x, y, _ = body.vertices[body.faces].mean(1).T
    torso = (y > 0.76) & (y < 1.3) & (np.abs(x) < 0.12)
    return sample(body.texture.astype(np.float32), body.uv.mean(1)[torso] * len(body.texture))


@pytest.fixture(scope="module")
def hooded(observation, truth):
    """The top's label goes on round the head."""
    head = truth.camera.pixels(truth.posed(truth.layers[0])[share(truth.layers[0].weights, "head") > 0.9])[:, :2]
    (left, top), (right, bottom) = head.min(0), head.max(0)
    hood = np.zeros_like(observation.labels)
    cv2.ellipse(
        hood, (((left + right) / 2, 0.47 * top + 0.53 * bottom), (1.7 * (right - left), 1.5 * (bottom - top)), 0), 1, -1
    )
    beside_face = (hood > 0) & np.isin(observation.labels, (BACKGROUND, Category.HAIR))
    return replace(observation, labels=np.where(beside_face, Category.TOP, observation.labels).astype(np.uint8))


@pytest.fixture(scope="module")
def outfit(reconstructor, hooded, templates):
    return reconstructor.reconstruct(PhotoEvidence(hooded), templates, DMTET)


def test_the_band_does_not_fold_over(templates):
    for layer in templates.layers[1:]:
        band = Band.around(layer)
        sizes = volumes(band.nodes.reshape(-1, 3), band.tetrahedra)
        assert -sizes[sizes < 0].sum() < 0.005 * sizes.sum()


def test_it_grows_a_hood_that_template_surfaces_cannot(
    reconstructor, observation, hooded, templates, outfit, labels_of
):
    plain = reconstructor.reconstruct(PhotoEvidence(hooded), templates, replace(DMTET, geometry=Geometry.TEMPLATE))
    hood = (hooded.labels == Category.TOP) & (observation.labels != Category.TOP)
    assert (
        (labels_of(outfit)[hood] == Category.TOP).mean() > 0.8 > 0.5 > (labels_of(plain)[hood] == Category.TOP).mean()
    )
    assert (labels_of(outfit) != hooded.labels).sum() < 0.7 * (labels_of(plain) != hooded.labels).sum()
    assert hooded_garment(templates, observation) is None


def test_garments_are_whole_open_sheets_with_even_uvs_and_weights(outfit, templates):
    for layer in (x for x in outfit.layers if x.category in CLOTH):
        assert components(half_edges(layer.faces), len(layer.vertices)).max() == 0
        assert np.bincount(unique_edges(layer.faces)[1].ravel()).max() == 2
        assert len(rim_loops(layer.faces)) == len(rim_loops(layer_of(templates, layer.category).faces))
        assert len(layer.faces) < 20_000
        assert layer.uv.min() >= 0 <= 1 - layer.uv.max()
        flat = np.linalg.det(np.diff(layer.uv, axis=1))
        assert np.abs(flat.sum()) > 0.99 * np.abs(flat).sum()
        stretch = np.abs(flat) / np.linalg.norm(face_normals(layer.vertices, layer.faces), axis=1)
        assert np.quantile(stretch, 0.95) < 2 * np.quantile(stretch, 0.05)
        np.testing.assert_allclose(layer.weights.sum(1), 1, atol=1e-5)
        assert (layer.weights > 0).sum(1).max() <= 4


def test_trouser_legs_stay_apart(outfit):
    pants = layer_of(outfit, Category.PANTS)
    legs = pants.faces[(pants.vertices[pants.faces, 1] < 0.7).all(1)]
    assert len(np.unique(components(half_edges(legs), len(pants.vertices))[legs])) == 2


def test_the_body_keeps_its_mesh_hands_face_and_base_layer(outfit, templates):
    body, template = outfit.layers[0], templates.layers[0]
    np.testing.assert_array_equal(body.faces, template.faces)
    moved = np.linalg.norm(body.vertices - template.vertices, axis=1)
    assert moved[share(body.weights, "head", "left_hand", "right_hand") > 0.999].max() < 1e-4 < 1e-3 < moved.max()
    assert np.abs(torso_colours(body) - BASE_COLOUR).max() < 2


def test_the_neural_texture_learns_the_photo_and_leaves_the_back(reconstructor, photo, observation, truth):
    random, projector = np.random.default_rng(0), Projector(observation, truth)
    start = replace(truth, layers=tuple(baked(layer, projector, random) for layer in truth.layers))
    marked, spot = photo.pixels.copy(), observation.labels == Category.PANTS
    spot &= np.arange(len(spot))[:, None] // 20 % 2 == 0
    marked[spot] += np.uint8(25)
    stage = NeuralTexture(start, Projector(replace(observation, picture=marked), start), random, "cpu")
    learnt = stage.fit(Descent(12, 1e-2), reconstructor.perceptual(), None, lambda done: None)

    before, after = (
        np.asarray(picture(x.layers, [x.posed(y) for y in x.layers], x.camera, None), float) for x in (start, learnt)
    )
    assert np.abs(after - marked)[spot].mean() < 0.4 * np.abs(before - marked)[spot].mean()
    old, new = (layer_of(x, Category.PANTS) for x in (start, learnt))
    back = old.uv.mean(1)[old.vertices[old.faces, 2].mean(1) < -0.04] * len(old.texture)
    assert np.abs(sample(new.texture.astype(np.float32) - old.texture, back)).mean() < 3


def test_the_paper_preset_asks_both_full_priors_in_both_stages(full_priors, observation, templates):
    paper = schedule_of(ReconstructionOptions(Preset.PAPER))
    assert paper.dmtet == paper.texture == Descent(4000, 1e-3)
    settings, asked = Settings(**full_priors), []
    scorers, few = Scorers(settings), Descent(2, 1e-3)
    reconstructor = reconstructor_of(settings, lambda queries: asked.extend(queries) or scorers(queries))
    schedule = replace(paper, dmtet=few, texture=few)
    outfit = reconstructor.reconstruct(
        PhotoEvidence(observation), templates, ReconstructionOptions(), schedule=schedule
    )

    kinds = {(x.model.name, "normal map" in x.prompt, "mannequin" in x.prompt) for x in asked}
    assert kinds == {
        (name, normals, bare)
        for normals in (True, False)
        for name, bare in (("FULL_CLOTH", False), ("FULL_HUMAN", False), ("FULL_HUMAN", True))
    }
    assert {x.pixels.shape for x in asked} == {(512, 512, 3)}
    assert all(np.isfinite(layer.vertices).all() for layer in outfit.layers)
    assert np.abs(torso_colours(outfit.layers[0]) - BASE_COLOUR).max() < 2


def test_a_priors_gradient_reaches_cloth_and_limbs_but_never_the_torso(observation, templates):
    def reddening(strength):
        def guide(queries):
            return [np.broadcast_to(np.float32([-strength, strength, 0]), x.pixels.shape) for x in queries]

        schedule = replace(
            SCHEDULES[Preset.PREVIEW], template=Descent(1), texture=Descent(6, 1e-2), cloth_prior=20, human_prior=20
        )
        return reconstructor_of(Settings(), guide).reconstruct(
            PhotoEvidence(observation), templates, DMTET, schedule=schedule
        )

    plain, pushed = reddening(0), reddening(1)
    redness = [[np.diff(layer.texture.mean((0, 1))[1::-1])[0] for layer in x.layers] for x in (plain, pushed)]
    assert np.diff(redness, axis=0)[0, [0, [x.category for x in plain.layers].index(Category.PANTS)]].min() > 2
    assert np.abs(layer_of(pushed, Category.PANTS).vertices - layer_of(plain, Category.PANTS).vertices).max() > 1e-4
    assert np.abs(torso_colours(pushed.layers[0]) - BASE_COLOUR).max() < 2


def test_a_stopped_reconstruction_goes_on_from_its_checkpoint(reconstructor, observation, templates, monkeypatch):
    monkeypatch.setattr("sartor_reconstruction.checkpoints.INTERVAL_S", 0)
    preview = ReconstructionOptions(Preset.PREVIEW)
    schedule = replace(
        schedule_of(preview), template=Descent(6), dmtet=Descent(5), free=frozenset({Category.HAIR}), moves_body=True
    )

    def run(saved):
        written = []
        checkpoints = Checkpoints(saved, written.append)
        evidence = PhotoEvidence(observation)
        return reconstructor.reconstruct(
            evidence, templates, preview, schedule=schedule, checkpoints=checkpoints
        ), written

    unbroken, written = run(None)
    resumed, later = run(written[7])

    assert (len(written), len(later)) == (11, 3)
    for first, second, start in zip(unbroken.layers[:-1], resumed.layers, templates.layers, strict=False):
        assert np.abs(first.vertices - second.vertices).mean() < 0.05 * np.abs(first.vertices - start.vertices).mean()
    assert chamfer(*((x.layers[-1].vertices, x.layers[-1].faces) for x in (unbroken, resumed))) < 0.0003
