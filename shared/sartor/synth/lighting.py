"""Light from all round, and one key light that casts shadows. Colours here are linear."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from sartor.geometry.mesh import Points, Scalars, unit
from sartor.synth.scene import FLOOR, FLOOR_NORMALS, FLOOR_SAMPLES, SKY, Scene
from sartor.synth.shadows import ShadowMap

SCATTERED = 0.08  # the share of the soft light that finds its way into any hollow


@dataclass(frozen=True, eq=False)
class Lighting:
    sky: Float[np.ndarray, "D 3"]  # from each direction of SKY
    key: Float[np.ndarray, "3"]
    towards_key: Float[np.ndarray, "3"]
    penumbra: float
    shadow: ShadowMap

    @classmethod
    def random(cls, scene: Scene, yaw: float, random: np.random.Generator) -> "Lighting":
        """Overcast, sun or studio. The key is usually on the side of a camera `yaw` degrees round from the front."""

        def direction(spread: float) -> Float[np.ndarray, "3"]:
            turn, rise = np.radians(random.normal(yaw, spread)), np.radians(random.uniform(12, 65))
            return np.array([np.sin(turn) * np.cos(rise), np.sin(rise), np.cos(turn) * np.cos(rise)], np.float32)

        tint = np.exp(random.normal(0.03, 0.05) * np.array([-1, 0, 1.3]))
        sky = np.interp(SKY[:, 1], (-0.2, 0.6), (random.uniform(0.1, 0.45), 1))[:, None] * tint
        sky *= 1 + random.uniform(1, 8) * np.maximum(SKY @ direction(55), 0)[:, None] ** 2
        strength, penumbra = random.uniform(
            *[((0.05, 0.03), (0.3, 0.05)), ((0.6, 0.004), (1.1, 0.01)), ((0.3, 0.015), (0.8, 0.04))][
                random.choice(3, p=(0.4, 0.25, 0.35))
            ]
        )
        sky *= (0.75 - 0.45 * strength) / sky.mean()
        towards = direction(50)
        shadow = ShadowMap.of(scene.points, scene.faces, towards, 0.003)
        return cls(sky.astype(np.float32), (strength / tint).astype(np.float32), towards, float(penumbra), shadow)

    def soft(self, scene: Scene) -> Points:
        """At each vertex."""
        return (1 - SCATTERED) * scene.exposure[0] @ self.sky + SCATTERED * self.sky.mean(0)

    def direct(self, points: Points, normals: Points, to_eye: Points, gloss: Scalars) -> tuple[Points, Points]:
        """The key's diffuse light, and the highlights that add to it whatever the surface's colour."""
        facing = np.maximum(normals @ self.towards_key, 0) * self.shadow.lit(points, normals, self.penumbra)
        peak = np.maximum(np.einsum("nd,nd->n", normals, unit(to_eye + self.towards_key)), 0) ** (5 + 60 * gloss)
        return facing[:, None] * self.key, ((0.012 + 0.25 * gloss) * peak * (facing + 0.15))[:, None] * (self.key + 0.2)

    def on_floor(self, scene: Scene) -> Float[np.ndarray, "G G"]:
        """How much of its light each point of FLOOR keeps."""
        direct = self.key.mean() * self.towards_key[1] * self.shadow.lit(FLOOR, FLOOR_NORMALS)
        soft, direct = (
            x.reshape(FLOOR_SAMPLES, -1).astype(np.float32) for x in (scene.exposure[1] @ self.sky.mean(1), direct)
        )
        light = cv2.GaussianBlur(soft, (0, 0), 1.5) + cv2.GaussianBlur(direct, (0, 0), 0.5 + 60 * self.penumbra)
        return light / light.max()
