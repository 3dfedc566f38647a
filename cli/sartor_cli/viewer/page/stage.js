// The canvas: a camera that orbits one figure, drawn only when something has changed.
import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

const SPACING = 0.5; // between layers that are pulled apart, in heights

export class Stage {
  #scene = new THREE.Scene();
  #camera = new THREE.PerspectiveCamera(28, 1, 0.1, 100);
  #renderer;
  #controls;
  #figure;
  #apart = 0;
  #asked = false;

  constructor(canvas) {
    this.#renderer = new THREE.WebGLRenderer({ canvas, antialias: true, alpha: true });
    this.#renderer.setPixelRatio(devicePixelRatio);
    // Textures hold the photo's own light, so most of this is even.
    const lamp = new THREE.DirectionalLight("white", 1.1);
    lamp.position.set(0.4, 0.6, 1);
    this.#scene.add(new THREE.AmbientLight("white", 2.3), this.#camera.add(lamp, lamp.target));
    this.#controls = new OrbitControls(this.#camera, canvas);
    this.#controls.addEventListener("change", () => this.draw());
    new ResizeObserver(() => {
      this.#renderer.setSize(canvas.clientWidth, canvas.clientHeight, false);
      this.#camera.aspect = canvas.clientWidth / canvas.clientHeight;
      this.pullApart(this.#apart);
    }).observe(canvas);
  }

  show(figure) {
    for (const { object } of this.#figure?.layers ?? []) {
      for (const held of [object.geometry, object.material, object.material.map]) held?.dispose();
    }
    this.#figure?.root.removeFromParent();
    this.#scene.add((this.#figure = figure).root);
    this.#controls.target.set(0, figure.height / 2, 0);
    this.#camera.position.set(0, 0.6 * figure.height, 2.4 * figure.height);
    this.#controls.update();
    this.pullApart(this.#apart);
  }

  pullApart(share) {
    this.#apart = share;
    const { layers = [], height = 1 } = this.#figure ?? {};
    const shown = layers.filter(({ object }) => object.visible);
    shown.forEach(({ object }, k) => (object.position.x = (k - (shown.length - 1) / 2) * share * SPACING * height));
    const width = (shown.length - 1) * share * SPACING + 0.8;
    this.#camera.zoom = Math.min(1, (1.15 * this.#camera.aspect) / width);
    this.#camera.updateProjectionMatrix();
    this.draw();
  }

  draw() {
    if (this.#asked) return;
    this.#asked = true;
    requestAnimationFrame(() => {
      this.#asked = false;
      this.#renderer.render(this.#scene, this.#camera);
    });
  }
}
