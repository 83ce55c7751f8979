// The page keeps no annotations of its own: it sends each edit, and draws what the server then reports.
const $ = (id) => document.getElementById(id);
const COLOURS = ["#00e676", "#ffc400", "#29b6f6", "#ff4081", "#b388ff", "#ff6e40"];
const POLL_MS = 400, SHARPEN_MS = 350, GRIP = 7, LEAST_DRAG = 4, MOST_ZOOM = 16;
const colourOf = (id) => COLOURS[(id - 1) % COLOURS.length];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

let state, selected = null; // null: the next box begins a new target
let wanted = 1, shown = { number: 0, boxes: [] }, loading = false, sharpening;
let playing = false, drag = null, zoom = { factor: 1, x: 0, y: 0 }, doubtsSeen = 0, busy = "", edits = 0;
const current = () => state.targets.find((target) => target.id === selected);

async function ask(path, method = "GET", body = undefined) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("da-tracker annotate has stopped. Your edits are saved: start it again and open the new address.");
  });
  if (!response.ok) throw new Error(response.status === 400 ? await response.text() : response.statusText);
  return response;
}

function complain(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}
addEventListener("unhandledrejection", (event) => complain(event.reason.message));

async function during(message, work) {
  busy = message;
  complain("");
  render();
  try {
    return await work();
  } finally {
    busy = "";
    render();
  }
}

async function refresh(path = "state", ...request) {
  const edit = request.length ? ++edits : edits;
  const next = await (await ask(path, ...request)).json();
  const number = shown.number, boxes = number ? await (await ask(`boxes/${number}`)).json() : [];
  if (edit !== edits) return; // a later edit has overtaken this answer
  if (request.length) [doubtsSeen, edits] = [0, edits + 1];
  state = next;
  if (shown.number === number) shown.boxes = boxes;
  if (state.failure) complain(state.failure);
  render();
}
const edit = (...request) => during("Saving…", () => refresh(...request));

async function setKeyframe(region) {
  const isNew = !current();
  const id = isNew ? Math.max(0, ...state.targets.map((target) => target.id)) + 1 : selected;
  const message = region?.length === 2 ? "Finding what you clicked…" : "Saving…";
  await during(message, () => refresh(`targets/${id}/keyframes/${shown.number}`, "PUT", { region }));
  select(id);
  if (isNew) $(`target-${id}`).querySelector("input").focus();
}

function select(id) {
  [selected, doubtsSeen] = [id, 0];
  render();
}

// Frames. One is asked for at a time, so that scrubbing never queues up behind the decoder.

async function pictureOf(number, query = "") {
  const response = await ask(`frames/${number}${query}`);
  return { picture: await createImageBitmap(await response.blob()), time: +response.headers.get("Frame-Time") };
}

async function go(number) {
  wanted = clamp(Math.round(number) || 1, 1, state.length);
  $("scrub").value = $("number").value = wanted;
  if (loading) return;
  loading = true;
  try {
    while (shown.number !== wanted) {
      const number = wanted;
      clearTimeout(sharpening);
      const [frame, boxes] = await Promise.all([pictureOf(number), ask(`boxes/${number}`).then((r) => r.json())]);
      shown = { number, boxes, ...frame };
      render();
      if (frame.picture.width < state.size[0]) sharpening = setTimeout(sharpen, SHARPEN_MS, shown);
    }
  } finally {
    loading = false;
  }
}

async function sharpen(frame) {
  Object.assign(frame, await pictureOf(frame.number, "?full"));
  render();
}

async function play() {
  const run = (playing = playing ? false : {});
  const first = wanted < state.length ? wanted : 1, began = performance.now();
  while (run && playing === run) {
    await go(first + ((performance.now() - began) / 1000) * state.rate);
    if (wanted === state.length) playing = false;
    await new Promise(requestAnimationFrame);
  }
  render();
}

function seek(number) {
  playing = false;
  go(number);
}

// Drawing

function render() {
  const target = current(), keyed = target?.keyframes.find(([frame]) => frame === shown.number);
  const waiting = state.waiting.length, time = shown.time ?? 0;
  document.title = `${state.title} · da-tracker`;
  $("title").textContent = state.title;
  $("file").textContent = `Edits are saved to ${state.file}`;
  const spans = state.waiting.slice(0, 3).map(([, first, last]) => `${first}–${last}`);
  const idle = state.targets.length ? "Tracked and saved" : "";
  $("status").textContent = busy || (waiting ? `Tracking frames ${spans.join(", ")}…` : idle);
  $("hint").textContent = target
    ? `Wrong box for ${target.label || `target ${target.id}`}? Drag its edges, draw it again or click the object. For another object, press “New target” first.`
    : "Go to a frame that shows your target. Then click it, or drag a box around it.";
  $("place").textContent = `of ${state.length} · ${Math.floor(time / 60)}:${(time % 60).toFixed(2).padStart(5, "0")}`;
  $("scrub").max = $("number").max = state.length;
  $("play").textContent = playing ? "Pause" : "Play";
  $("add").classList.toggle("selected", !target);
  $("undo").disabled = !state.undoable;
  $("doubt").disabled = !target?.doubts.length;
  $("absent").disabled = !target || keyed?.[1] === false;
  $("unkey").disabled = !keyed;
  $("masks").disabled = ["csv", "mot"].includes($("format").value);
  $("export").disabled = Boolean(waiting || busy || !state.targets.length);
  for (const row of [...$("targets").children]) if (!state.targets.some(({ id }) => row.id === `target-${id}`)) row.remove();
  state.targets.forEach(drawTimeline);
  drawPicture();
}

function rowOf(id) {
  const row = $("target").content.firstElementChild.cloneNode(true), input = row.querySelector("input");
  row.id = `target-${id}`;
  row.style.setProperty("--colour", colourOf(id));
  row.querySelector(".choose").textContent = id;
  row.querySelector(".choose").onclick = input.onfocus = () => select(id);
  row.querySelector(".remove").onclick = () => edit(`targets/${id}`, "DELETE");
  input.onchange = () => edit(`targets/${id}/label`, "PUT", { label: input.value });
  input.addEventListener("keydown", (event) => event.key === "Enter" && input.blur());
  const canvas = row.querySelector("canvas");
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    canvas.setPointerCapture(event.pointerId);
    select(id);
    const at = (event.offsetX / canvas.width) * state.length + 0.5;
    const near = current().keyframes.find(([frame]) => (Math.abs(frame - at) * canvas.width) / state.length < GRIP);
    seek(near && event.type === "pointerdown" ? near[0] : at);
  };
  return $("targets").appendChild(row);
}

function drawTimeline({ id, label, keyframes, certainty }) {
  const row = $(`target-${id}`) ?? rowOf(id), canvas = row.querySelector("canvas"), input = row.querySelector("input");
  row.classList.toggle("selected", id === selected);
  if (document.activeElement !== input && !busy) input.value = label;
  const width = (canvas.width = canvas.clientWidth), pen = canvas.getContext("2d"), cell = width / certainty.length;
  certainty.forEach((value, index) => {
    pen.fillStyle = value === null ? "#4a4d55" : value < 0 ? "#000"
      : `color-mix(in srgb, hsl(190 60% 36%) ${100 * clamp(2 * value - 0.6, 0, 1)}%, hsl(20 95% 56%))`;
    pen.fillRect(Math.floor(index * cell), 4, Math.ceil(cell) + 1, 18);
  });
  const x = (frame) => ((frame - 0.5) / state.length) * width;
  pen.fillStyle = pen.strokeStyle = "#fff";
  pen.fillRect(x(shown.number) - 1, 0, 2, 26);
  for (const [frame, present] of keyframes) pen[present ? "fill" : "stroke"](new Path2D(`M${x(frame)} 6l6 7-6 7-6-7z`));
}

/** How the frame's pixels map to the canvas: canvas = offset + scale * frame. */
function view() {
  const sides = [$("picture").clientWidth, $("picture").clientHeight];
  const scale = Math.min(sides[0] / state.size[0], sides[1] / state.size[1]) * zoom.factor;
  const [x, y] = [zoom.x, zoom.y].map((offset, axis) => {
    const spare = sides[axis] - scale * state.size[axis];
    return spare > 0 ? spare / 2 : clamp(offset, spare, 0);
  });
  return { scale, x, y };
}

function drawPicture() {
  const canvas = $("picture"), pen = canvas.getContext("2d"), { scale, x, y } = view();
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  if (!shown.picture) return;
  canvas.dataset.frame = shown.number;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.drawImage(shown.picture, x, y, scale * state.size[0], scale * state.size[1]);
  pen.font = "bold 13px system-ui";
  const drawn = drag?.box ? [...shown.boxes.filter(({ id }) => id !== selected), { id: selected, box: drag.box, found: true }] : shown.boxes;
  for (const { id, box, found } of drawn) {
    const [left, top, width, height] = [x + scale * box[0], y + scale * box[1], scale * box[2], scale * box[3]];
    const target = state.targets.find((target) => target.id === id), colour = target ? colourOf(id) : "#fff";
    pen.strokeStyle = pen.fillStyle = colour;
    pen.lineWidth = 2;
    pen.setLineDash(found ? [] : [5, 5]);
    pen.strokeRect(left, top, width, height);
    if (!target) continue;
    if (id === selected) for (const u of [0, width]) for (const v of [0, height]) pen.fillRect(left + u - 4, top + v - 4, 8, 8);
    const text = `${id} ${target.label}${found ? "" : " (lost)"}`, line = Math.max(top - 24, 0);
    pen.fillRect(left - 1, line, pen.measureText(text).width + 8, 18);
    pen.fillStyle = "#000";
    pen.fillText(text, left + 3, line + 13);
  }
}

// The pointer. A drag moves the edges that it began on, or else draws a new box. A click is a point.

function pointOf(event) {
  const { scale, x, y } = view();
  return [(event.offsetX - x) / scale, (event.offsetY - y) / scale];
}

/** The selected box's left, top, right and bottom, and which of them the point grips. */
function gripAt(point) {
  const box = shown.boxes.find(({ id }) => id === selected)?.box, reach = GRIP / view().scale;
  const edges = box && [box[0], box[1], box[0] + box[2], box[1] + box[3]];
  if (!box || [0, 1].some((axis) => point[axis] < edges[axis] - reach || point[axis] > edges[axis + 2] + reach)) return null;
  const gaps = edges.map((edge, side) => Math.abs(edge - point[side % 2]));
  const moving = gaps.map((gap, side) => gap < reach && gap < gaps[(side + 2) % 4]);
  return moving.includes(true) ? { edges, moving } : null;
}

$("picture").onpointerdown = (event) => {
  if (event.button || busy || !shown.picture) return;
  seek(shown.number);
  const start = pointOf(event);
  drag = { start, ...(gripAt(start) ?? { edges: [...start, ...start], moving: [false, false, true, true] }) };
  event.target.setPointerCapture(event.pointerId);
};

$("picture").onpointermove = (event) => {
  const point = pointOf(event);
  if (!drag) {
    const [w, n, e, s] = gripAt(point)?.moving ?? [], side = (n ? "n" : s ? "s" : "") + (w ? "w" : e ? "e" : "");
    event.target.style.cursor = side && `${side}-resize`;
  } else if (drag.box || Math.hypot(point[0] - drag.start[0], point[1] - drag.start[1]) * view().scale > LEAST_DRAG) {
    const [x0, y0, x1, y1] = drag.edges.map((edge, side) => clamp(drag.moving[side] ? point[side % 2] : edge, 0, state.size[side % 2]));
    drag.box = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
    drawPicture();
  }
};

$("picture").onpointerup = () => {
  const region = drag?.box ?? drag?.start;
  drag = null;
  if (region) setKeyframe(region.map((value) => +value.toFixed(1)));
};

function cancelDrag() {
  drag = null;
  drawPicture();
}
$("picture").onpointercancel = cancelDrag;

$("picture").onwheel = (event) => {
  event.preventDefault();
  const point = pointOf(event);
  zoom.factor = clamp(zoom.factor * (event.deltaY < 0 ? 1.2 : 1 / 1.2), 1, MOST_ZOOM);
  [zoom.x, zoom.y] = [event.offsetX - view().scale * point[0], event.offsetY - view().scale * point[1]];
  drawPicture();
};

// Buttons and keys

$("scrub").oninput = $("number").onchange = (event) => seek(event.target.value);
$("play").onclick = play;
$("back").onclick = () => seek(wanted - 1);
$("on").onclick = () => seek(wanted + 1);
$("add").onclick = () => select(null);
$("undo").onclick = () => edit("undo", "POST");
$("absent").onclick = () => setKeyframe(null);
$("unkey").onclick = () => edit(`targets/${selected}/keyframes/${shown.number}`, "DELETE");
$("doubt").onclick = () => seek(current().doubts[doubtsSeen++ % current().doubts.length]);
$("format").onchange = render;
$("export").onclick = () =>
  during("Exporting…", async () => {
    const response = await ask(`export/${$("format").value}${$("masks").checked && !$("masks").disabled ? "?masks" : ""}`);
    const download = response.headers.get("Content-Disposition").split("filename=")[1];
    Object.assign(document.createElement("a"), { download, href: URL.createObjectURL(await response.blob()) }).click();
  });

onresize = render;
onkeydown = (event) => {
  if (event.target.matches(".name input, #number, select") || event.altKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key], key = event.key.toLowerCase();
  const button = event.ctrlKey || event.metaKey ? { z: "undo" }[key] : { " ": "play", u: "doubt", a: "absent", n: "add", delete: "unkey" }[key];
  if (step) seek(wanted + step * (event.shiftKey ? 10 : 1));
  else if (key === "escape") cancelDrag();
  else if (button) $(button).click();
  else return;
  event.preventDefault();
};

await refresh();
select(state.targets[0]?.id ?? null);
await go(current()?.keyframes[0][0] ?? 1);
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  if (state.waiting.length && !busy) await refresh().catch((error) => complain(error.message));
}
