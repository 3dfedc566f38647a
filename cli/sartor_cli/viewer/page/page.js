// The controls, and their calls to the server. Names come from users' files, so they are only ever set as text.
import { COLOURS, outfitFrom, scanFrom } from "./figures.js";
import { Stage } from "./stage.js";

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const stage = new Stage(ui.canvas);
const labelOf = (name) => name.split("_").at(-1).toLowerCase();
let items = [];
let figure;
let playing = false;
let queue = Promise.resolve();

async function call(path, query = {}, options = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options);
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

// Runs one thing at a time, and shows its progress or its failure.
function work(title, action) {
  ui.error.hidden = true;
  queue = queue.then(async () => {
    ui.progress.removeAttribute("value");
    Object.assign(ui.stage, { textContent: title }).parentElement.hidden = false;
    try {
      await action();
    } catch (error) {
      Object.assign(ui.error, { textContent: `${title}: ${error.message}`, hidden: false });
    }
    ui.work.hidden = true;
  });
}

async function ask(path, query, body) {
  let answer = await (await call(path, query, { method: "POST", body })).json();
  while (answer.job) {
    ui.progress.value = answer.percent;
    ui.stage.textContent = `${answer.stage}, ${answer.percent}%`;
    answer = await (await call("job", { name: answer.job })).json();
  }
  await show(answer.item);
}

async function show(number) {
  items = await (await call("items")).json();
  if (!items.length) return;
  const { title, outfit, fit } = items[number];
  const buffer = await (await call("file", { item: number })).arrayBuffer();
  stage.show((figure = outfit ? await outfitFrom(buffer) : scanFrom(buffer)));
  ui.items.replaceChildren(...items.map((item, k) => new Option(item.title, k, false, k === number)));
  ui.save.href = `file?item=${number}`;
  ui.save.download = `${title.replaceAll(/\.\w+\b/g, "")}.${outfit ? "glb" : "ply"}`;
  ui.layers.replaceChildren(...figure.layers.map(layerSwitch));
  ui.garments.replaceChildren(...items.flatMap((item, k) => (item.outfit && k !== number ? [garmentsOf(item, k)] : [])));
  ui.showing.hidden = false;
  ui.poses.hidden = !outfit;
  ui.fitting.hidden = !outfit || !ui.garments.length;
  ui.pose.options[2].disabled = !figure.seconds;
  ui.pose.value = figure.seconds ? "motion" : "own";
  ui.pose.onchange();
  showFit(fit);
}

function layerSwitch({ object, category, style }) {
  const [label, box, swatch] = ["label", "input", "i"].map((tag) => document.createElement(tag));
  Object.assign(box, { type: "checkbox", checked: true, name: category });
  box.onchange = () => {
    object.visible = box.checked;
    ui.apart.oninput();
  };
  swatch.style.background = COLOURS[category];
  label.append(box, swatch, style && category !== "body" && style !== category ? `${category} (${style})` : category);
  return label;
}

function garmentsOf({ title, outfit }, number) {
  const group = Object.assign(document.createElement("optgroup"), { label: title });
  const garments = outfit.layers.filter(({ category }) => !["body", "hair"].includes(labelOf(category)));
  group.append(
    new Option(`everything from ${title}`, `${number}:`),
    ...garments.map(({ category, style }) => new Option(`${style} from ${title}`, `${number}:${labelOf(category)}`)),
  );
  return group;
}

function showFit(fit) {
  ui.fit.replaceChildren();
  if ((ui.fit.hidden = !fit)) return;
  const places = ["chest", "waist", "hip", "inseam"];
  const cm = (metres, signDisplay) => metres === undefined ? "" : Math.round(100 * metres).toLocaleString("en", { signDisplay });
  ui.fit.createCaption().textContent = `In cm, at a ${labelOf(fit.height_source)} height of ${cm(fit.height_m)}`;
  const rows = [
    ["", ...places],
    ["body", ...places.map((place) => cm(fit[`${place}_m`]))],
    ...fit.garments.map((x) => [labelOf(x.category), ...places.map((place) => cm(x[`${place}_ease_m`], "exceptZero"))]),
  ];
  for (const cells of rows) {
    const row = ui.fit.insertRow();
    for (const text of cells) row.insertCell().textContent = text;
  }
}

function setPlaying(on) {
  playing = on && { share: Number(ui.time.value), start: performance.now() };
  ui.play.textContent = on ? "Pause" : "Play";
  const own = playing;
  requestAnimationFrame(function step() {
    if (!own || own !== playing) return;
    ui.time.value = (own.share + (performance.now() - own.start) / 1000 / figure.seconds) % 1;
    strike();
    requestAnimationFrame(step);
  });
}

function strike() {
  figure.pose?.(ui.pose.value, Number(ui.time.value));
  stage.draw();
}

function add(files) {
  for (const file of files) {
    const clip = file.name.toLowerCase().endsWith(".bvh");
    work(file.name, () => {
      if (clip && !figure?.pose) throw new Error("A clip needs an outfit to play on: show one first.");
      return ask(clip ? "animate" : "add", { title: file.name, item: ui.items.value }, file);
    });
  }
}

ui.items.onchange = () => work("Loading", () => show(Number(ui.items.value)));
ui.apart.oninput = () => stage.pullApart(Number(ui.apart.value));
ui.pose.onchange = () => {
  ui.playback.hidden = ui.pose.value !== "motion";
  setPlaying(!ui.playback.hidden);
  strike();
};
ui.play.onclick = () => setPlaying(!playing);
ui.time.oninput = () => {
  setPlaying(false);
  strike();
};
ui.try.onclick = () => {
  const [other, category] = ui.garments.value.split(":");
  const query = { item: ui.items.value, other, category, tuck: ui.tuck.checked };
  work("Trying on", () => ask("tryon", query));
};
ui.picker.onchange = () => {
  add([...ui.picker.files]);
  ui.picker.value = "";
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") add([...event.dataTransfer.files]);
  });
}
work("Loading", () => show(0));
