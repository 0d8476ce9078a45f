// Draws a layout. While only states change, the elements stay and are recoloured.

import { byId, count, html, notice, show, svg } from "./dom.js";
import { selecting } from "./place.js";

const STATES = ["Gone", "Terminating", "Blocked", "Unknown", "Waiting", "Kept", "Present"];
const MOST_URGENT = ["Blocked", "Terminating", "Unknown", "Waiting", "Kept", "Present", "Gone"];
const PADDING = 20;
const SMALLEST_FIT = 0.7;

const ruler = document.createElement("canvas").getContext("2d");
let drawn = { shape: "" };
let zoom = null;

export function drawGraph(layout, selected, hint) {
  const shape = JSON.stringify([layout.lines, layout.boxes.map((box) => [box.id, box.title, box.x, box.y])]);
  if (shape !== drawn.shape) {
    drawn = { shape, layout, picture: picture(layout) };
    byId("canvas").replaceChildren(drawn.picture);
    rescale();
    byId("canvas").scrollLeft = (byId("canvas").scrollWidth - byId("canvas").clientWidth) / 2;
  }
  const states = new Map(layout.boxes.map((box) => [box.id, MOST_URGENT.find((state) => box.states[state])]));
  drawn.picture.querySelectorAll(".box").forEach((element, index) => {
    const box = layout.boxes[index];
    element.dataset.state = states.get(box.id);
    element.classList.toggle("selected", box.id === selected);
    element.setAttribute("href", selecting(box.node ? { object: box.id } : { group: box.id }));
    show(element.querySelector("title"), `${box.node?.ref ?? box.title}: ${tally(box.states)}`);
    show(element.querySelector(".meter"), box.node ? [] : meter(box.states, layout));
  });
  drawn.picture.querySelectorAll("[data-line]").forEach((element) => {
    const line = layout.lines[element.dataset.line];
    element.classList.toggle("spent", [line.source, line.target].some((id) => states.get(id) === "Gone"));
    element.classList.toggle("selected", [line.source, line.target].includes(selected));
  });
  if (selected !== drawn.selected) drawn.picture.querySelector(".box.selected")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  drawn.selected = selected;
  drawLegend(layout, hint);
}

export function drawNothing(text) {
  drawn = { shape: "" };
  show(byId("canvas"), notice(text));
  show(byId("legend"));
}

export function zoomBy(factor) {
  zoom = factor && Math.min(2, Math.max(0.1, (drawn.scale ?? 1) * factor));
  rescale();
}

export function rescale() {
  if (!drawn.picture) return;
  const { offsetWidth, offsetHeight } = byId("canvas");
  const [width, height] = [drawn.layout.width + 2 * PADDING, drawn.layout.height + 2 * PADDING];
  drawn.scale = zoom ?? Math.max(SMALLEST_FIT, Math.min(1.1, (offsetWidth - 1) / width, (offsetHeight - 1) / height));
  drawn.picture.setAttribute("width", width * drawn.scale);
  drawn.picture.setAttribute("height", height * drawn.scale);
}

const tally = (states) => STATES.filter((state) => states[state]).map((state) => `${count(states[state])} ${state}`).join(", ");

function drawLegend(layout, hint) {
  const total = (state) => layout.boxes.reduce((sum, box) => sum + (box.states[state] ?? 0), 0);
  const keys = STATES.filter(total).map((state) => html("span", { "data-state": state }, `${count(total(state))} ${state.toLowerCase()}`));
  const hidden = layout.hiddenLines > 0 && `; lines left out: ${count(layout.hiddenLines)}`;
  show(byId("legend"), keys, html("i", {}, hint, hidden));
}

function picture(layout) {
  const { width, height } = layout;
  const viewBox = `${-PADDING} ${-PADDING} ${width + 2 * PADDING} ${height + 2 * PADDING}`;
  const head = { id: "head", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
  const taken = [];
  return svg(
    "svg",
    { viewBox, role: "group", "aria-label": "Dependency graph" },
    svg("marker", { ...head, orient: "auto-start-reverse" }, svg("path", { d: "M0 0.5L8 4L0 7.5z" })),
    layout.lanes.map((lane) =>
      svg(
        "g",
        { class: "lane" },
        svg("rect", { x: lane.x, width: lane.width, height, rx: 12 }),
        svg("text", { x: lane.x + 16, y: 25 }, shortened(lane.cluster, lane.width - 32, "600 13px")),
      ),
    ),
    layout.lines.map(drawLine),
    layout.boxes.map((box) => drawBox(box, layout)),
    layout.lines.map((line, index) => drawLabel(line, index, taken)),
  );
}

const sentence = (line) =>
  `${line.relation}${line.reason && `: ${line.reason}`}${line.count > 1 ? ` (${count(line.count)} edges)` : ""}`;

function drawLine(line, index) {
  const d = line.points
    .map(([x, y], at) => {
      if (at === 0) return `M${x} ${y}`;
      const [fromX, fromY] = line.points[at - 1];
      return `C${fromX} ${(fromY + y) / 2} ${x} ${(fromY + y) / 2} ${x} ${y}`;
    })
    .join("");
  return svg(
    "g",
    { class: "line", "data-line": index, "data-relation": line.relation },
    svg("title", {}, sentence(line)),
    svg("path", { d, class: "reach" }),
    svg("path", { d, [line.upwards ? "marker-start" : "marker-end"]: "url(#head)" }),
  );
}

// A point on the curve that drawLine makes between two rows.
const along = ([x1, y1], [x2, y2], t) => [x1 + (x2 - x1) * t * t * (3 - 2 * t), y1 + (y2 - y1) * (1.5 * t * (1 - t) + t ** 3)];

// Lines that cross share a label. One that would cover another is shown only while one of its boxes is selected.
function drawLabel(line, index, taken) {
  const text = shortened(line.reason || line.relation, 170, "10.5px", 0);
  const width = ruler.measureText(text).width + 12;
  const spots = [0.5, 0.27, 0.73].flatMap((t) => line.points.flatMap((to, at) => (at % 2 ? [along(line.points[at - 1], to, t)] : [])));
  const covered = ([x, y]) =>
    taken.filter((other) => Math.abs(other.y - y) < 20 && Math.abs(other.x - x) < (other.width + width) / 2 + 2);
  const shared = covered(spots[0]).some((other) => other.text === text && Math.abs(other.x - spots[0][0]) < width / 3 && other.y === spots[0][1]);
  const free = shared ? undefined : spots.find((spot) => covered(spot).length === 0);
  const [x, y] = free ?? spots[0];
  if (free) taken.push({ x, y, width, text });
  return svg(
    "g",
    { class: free ? "label" : "label crowded", "data-line": index },
    svg("title", {}, sentence(line)),
    svg("rect", { x: x - width / 2, y: y - 9, width, height: 18, rx: 9 }),
    svg("text", { x, y: y + 3.5 }, text),
  );
}

function drawBox(box, { boxWidth: width, boxHeight: height }) {
  const mark = box.node?.destroys ? "data" : box.node?.action === "orphan" ? "orphan" : "";
  const lift = box.node ? 0 : 3;
  return svg(
    "a",
    { class: box.node ? "box" : "box group", transform: `translate(${box.x - width / 2} ${box.y - height / 2})` },
    svg("title"),
    !box.node && svg("rect", { class: "frame", x: 4, y: 4, width, height, rx: 8 }),
    svg("rect", { class: "frame", width, height, rx: 8 }),
    svg("circle", { cx: 15, cy: 16 - lift, r: 4 }),
    svg("text", { class: "name", x: 26, y: 20 - lift }, shortened(box.title, width - 34 - mark.length * 8, "600 13px")),
    svg("text", { class: "kind", x: 26, y: 36 - 1.5 * lift }, shortened(box.subtitle, width - 34, "11px")),
    mark && svg("text", { class: `mark ${mark}`, x: width - 9, y: 19 }, mark),
    svg("g", { class: "meter" }),
  );
}

function meter(states, { boxWidth, boxHeight }) {
  const unit = (boxWidth - 22) / Object.values(states).reduce((sum, each) => sum + each);
  let x = 11;
  return STATES.filter((state) => states[state]).map((state) => {
    const part = svg("rect", { "data-state": state, x, y: boxHeight - 9, width: Math.max(2, states[state] * unit), height: 4 });
    x += states[state] * unit;
    return part;
  });
}

// The end is kept, since that is where generated names differ.
function shortened(text, width, font, end = 5) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  const letters = [...text];
  let result = text;
  for (let kept = Math.min(letters.length, 60); kept > 6 && ruler.measureText(result).width > width; kept--) {
    result = `${letters.slice(0, kept - end).join("")}…${letters.slice(letters.length - end).join("")}`;
  }
  return result;
}
