// An outfit or a layered scan as three.js objects: a root, and one object for each layer.
import * as THREE from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import { PLYLoader } from "three/addons/loaders/PLYLoader.js";

// In the order of their numbers in a layered scan.
export const COLOURS = {
  body: "#d9c7b8", hair: "#664d33", top: "#cc665c", outer: "#deb050", pants: "#5476c4",
  skirt: "#5cad80", dress: "#aa70c4", shoes: "#54adb8", hosiery: "#80808c", none: "#b8bcc2",
};
const BASE_LAYER = "#70747c"; // the body where it is covered
const BENEATH_ALL = 3;
const MOST_POINTS = 600_000;

export async function outfitFrom(buffer) {
  const { scene, animations } = await new GLTFLoader().parseAsync(buffer, "");
  const layers = [];
  scene.traverse((object) => {
    if (!object.isSkinnedMesh) return;
    // Detached, a skinned mesh can be moved away from its skeleton.
    Object.assign(object, { bindMode: THREE.DetachedBindMode, frustumCulled: false });
    layers.push({ object, category: object.userData.category, style: object.userData.style });
  });
  const { skeleton } = layers[0].object;
  const captured = skeleton.bones.map((bone) => [bone.position.clone(), bone.quaternion.clone()]);
  const mixer = new THREE.AnimationMixer(scene);
  const [clip] = animations;

  function pose(name, share = 0) {
    mixer.stopAllAction();
    scene.position.set(0, 0, 0);
    for (const { object } of layers) object.morphTargetInfluences.fill(0)[0] = Number(name === "own");
    skeleton.bones.forEach((bone, k) => {
      bone.position.copy(captured[k][0]);
      bone.quaternion.copy(captured[k][1]);
    });
    if (name === "rest") skeleton.pose();
    if (name !== "motion") return;
    mixer.clipAction(clip).play();
    mixer.setTime(Math.min(share, 0.9999) * clip.duration);
    skeleton.bones[0].position.multiply(new THREE.Vector3(0, 1, 0)); // it walks on the spot, and stays in view
  }
  const height = new THREE.Box3().setFromBufferAttribute(layers[0].object.geometry.attributes.position).max.y;
  return { root: scene, layers, height, pose, seconds: clip?.duration ?? 0 };
}

export function scanFrom(buffer) {
  const loader = new PLYLoader();
  loader.setCustomPropertyNameMapping({ slots: ["visible", "hidden1", "hidden2"], near: ["body"] });
  const { position, normal, slots, near } = loader.parse(buffer).attributes;
  const names = Object.keys(COLOURS);
  const members = names.map(() => []);
  const stride = Math.ceil(position.count / MOST_POINTS);
  for (let point = 0; point < position.count; point += stride) {
    if (!Number.isFinite(position.getX(point) + position.getY(point) + position.getZ(point))) continue;
    const found = [0, 1, 2].map((slot) => slots.getComponent(point, slot));
    found.forEach((number, depth) => (number < 255 || !depth) && members[Math.min(number, 9)].push([point, depth]));
    if (found[0] && near?.getX(point)) members[0].push([point, BENEATH_ALL]);
  }
  const at = (attribute, point) => new THREE.Vector3().fromBufferAttribute(attribute, point);
  const upright = uprightFrame(new TextDecoder().decode(buffer.slice(0, 4096)));
  const box = new THREE.Box3();
  for (const [point] of members.slice(0, 9).flat()) box.expandByPoint(at(position, point).applyMatrix3(upright));
  const scale = 1.7 / (box.max.y - box.min.y);
  const feet = box.getCenter(new THREE.Vector3()).setY(box.min.y);
  const size = 5 * Math.sqrt((2 * stride) / position.count);

  const layers = names.flatMap((category, number) => {
    if (!members[number].length) return [];
    const places = members[number].map(([point]) => at(position, point).applyMatrix3(upright).sub(feet).multiplyScalar(scale));
    const shades = members[number].flatMap(([point, slot], row) => {
      const facing = normal ? at(normal, point).applyMatrix3(upright).normalize() : places[row].clone().setY(0).normalize();
      return new THREE.Color(slot === BENEATH_ALL ? BASE_LAYER : COLOURS[category]).multiplyScalar(0.55 + 0.3 * facing.y + 0.35 * Math.abs(facing.z)).toArray();
    });
    const geometry = new THREE.BufferGeometry().setFromPoints(places);
    geometry.setAttribute("color", new THREE.Float32BufferAttribute(shades, 3));
    // One point is in several layers, and the outermost that is switched on must win.
    geometry.setAttribute("slot", new THREE.Float32BufferAttribute(members[number].map(([, slot]) => slot), 1));
    const material = new THREE.PointsMaterial({ size, vertexColors: true });
    material.onBeforeCompile = (shader) => {
      shader.vertexShader = `attribute float slot;\n${shader.vertexShader}`.replace(
        "#include <project_vertex>",
        "#include <project_vertex>\ngl_Position = projectionMatrix * vec4(mvPosition.xyz * (1.0 + 0.003 * slot), 1.0);",
      );
    };
    return [{ object: new THREE.Points(geometry, material), category }];
  });
  return { root: new THREE.Group().add(...layers.map(({ object }) => object)), layers, height: 1.7 };
}

function uprightFrame(header) {
  const rows = header.match(/^comment upright (.*)$/m)?.[1].split(" ").map(Number);
  return rows?.length === 9 ? new THREE.Matrix3().set(...rows) : new THREE.Matrix3();
}
