"""One render, forwards and backwards, of 110,000 triangles at 512², beside DRTK on a CPU or nvdiffrast on a GPU.

Each draws vertex colours with gradients at edges, on the same mesh. They take turns, so both meet the same machine.
A peer that is not installed is left out.
"""

import time
from importlib.util import find_spec
from statistics import median

import torch

from sartor.body.loading import load_body
from sartor.devices import chosen_device
from sartor.geometry.subdividing import subdivision
from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import interpolate, rasterise, with_edge_gradients
from sartor.settings import Settings

SIZE, REPEATS = 512, 50


def ours(screen, faces, colours):
    fragments = rasterise(screen, faces, (SIZE, SIZE))
    return with_edge_gradients(interpolate(colours, screen, faces, fragments), screen, faces, fragments)


def by_drtk(screen, faces, colours):
    import drtk

    screen = screen[None] - screen.new_tensor([0.5, 0.5, 0])  # its pixels' centres are at whole numbers
    index = drtk.rasterize(screen, faces, SIZE, SIZE)
    weights = drtk.render(screen, faces, index)[1]
    image = drtk.interpolate(colours[None], faces, index, weights) * (index >= 0)[:, None]
    return drtk.edge_grad_estimator(screen, faces, weights, image, index)[0].permute(1, 2, 0)


def by_nvdiffrast(screen, faces, colours):
    from sartor.rendering.nvdiffrast import clip_space, context, nvdiffrast

    corners = clip_space(screen, SIZE, SIZE)
    drawn = nvdiffrast.rasterize(context(screen.device), corners, faces, (SIZE, SIZE), grad_db=False)[0]
    return nvdiffrast.antialias(nvdiffrast.interpolate(colours[None], drawn, faces)[0], drawn, corners, faces)[0]


def main():
    body, device = load_body(Settings().cache), chosen_device(Settings())
    fine = subdivision(body.faces)
    points = fine.smooth @ body.vertex_basis[0]
    screen = torch.tensor(Camera.orbiting(points, 20, (SIZE, SIZE)).pixels(points), device=device, requires_grad=True)
    colours = torch.tensor(0.5 + 0.4 * points, dtype=torch.float32, device=device, requires_grad=True)
    faces, pull = torch.from_numpy(fine.faces).to(device), torch.linspace(0, 1, 3 * SIZE**2, device=device)
    name, peer = ("drtk", by_drtk) if device == "cpu" else ("nvdiffrast", by_nvdiffrast)
    runs = {"sartor": (ours, faces)} | ({name: (peer, faces.int())} if find_spec(name) else {})
    seconds, results = {name: [] for name in runs}, {}
    for _ in range(REPEATS):
        for name, (render, own_faces) in runs.items():
            begun = time.perf_counter()
            image = render(screen, own_faces, colours)
            on_screen, _ = torch.autograd.grad(image, (screen, colours), pull.view_as(image))
            results[name] = image.detach(), on_screen[:, :2].flatten().cpu()
            seconds[name].append(time.perf_counter() - begun)
    for name, (image, gradient) in results.items():
        error = (image - results["sartor"][0]).abs().mean()
        cosine = torch.cosine_similarity(gradient, results["sartor"][1], 0)
        print(
            f"{name}: {1000 * median(seconds[name]):.2f} ms; image within {error:.1e}, gradient's cosine {cosine:.3f}"
        )


if __name__ == "__main__":
    main()
