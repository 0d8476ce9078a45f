// Draws a layout, with its legend. The picture fills its frame, and scrolls once the zoom makes it larger.

import { html, svg } from "./dom.js";
import { count, plural } from "./format.js";
import { changing, selecting } from "./place.js";

export const STATES = ["Gone", "Terminating", "Blocked", "Unknown", "Waiting", "Kept", "Present"];
const MOST_URGENT = ["Blocked", "Terminating", "Unknown", "Waiting", "Kept", "Present", "Gone"];
const PADDING = 20;
// A small graph is given this much room, so that fitting does not blow it up.
const [LEAST_WIDTH, LEAST_HEIGHT] = [760, 400];
const ZOOMS = { fit: 0, tiny: 0.4, small: 0.7, normal: 1.1, large: 1.5 };
// A state gets this much of a group's meter however few objects are in it.
const LEAST_SHARE = 14;

const ruler = document.createElement("canvas").getContext("2d");

const stateOf = (box) => MOST_URGENT.find((state) => box.states[state]);
const breakdown = (states) => STATES.filter((state) => states[state]).map((state) => `${count(states[state])} ${state}`).join(", ");

export function drawGraph(layout, place, hint) {
  const levels = Object.keys(ZOOMS);
  const zoom = levels.includes(place.zoom) ? place.zoom : "normal";
  const beside = (step) => levels[levels.indexOf(zoom) + step] ?? zoom;
  const zoomTo = (level, label, text) => html("a", { class: "button", href: changing({ zoom: level }), "aria-label": label }, text);
  // The legend has no counts: the picture also holds outsiders, so they would disagree with the Teardown's own.
  const keys = STATES.filter((state) => layout.boxes.some((box) => box.states[state]));
  return [
    html("div", { id: "canvas" }, picture(layout, place.object ?? place.group, ZOOMS[zoom])),
    html(
      "footer",
      {},
      html(
        "span",
        { id: "legend" },
        keys.map((state) => html("a", { class: "dot", "data-state": state, href: selecting({ state }) }, state)),
        html("i", {}, hint, layout.hiddenLines > 0 && `; ${plural(layout.hiddenLines, "more line")} not drawn`),
      ),
      zoomTo(beside(-1), "Zoom out", "−"),
      zoomTo(beside(1), "Zoom in", "+"),
      zoomTo("fit", "Fit", "Fit"),
    ),
  ];
}

function picture(layout, selected, zoom) {
  const width = Math.max(layout.width + 2 * PADDING, Math.min(LEAST_WIDTH, innerWidth));
  const height = Math.max(layout.height + 2 * PADDING, LEAST_HEIGHT);
  const viewBox = `${(layout.width - width) / 2} ${(layout.height - height) / 2} ${width} ${height}`;
  const head = { id: "head", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
  const gone = new Set(layout.boxes.filter((box) => stateOf(box) === "Gone").map((box) => box.id));
  const tone = ({ source, target }) =>
    [source, target].includes(selected) ? "selected" : gone.has(source) || gone.has(target) ? "spent" : "";
  const taken = [];
  return svg(
    "svg",
    { viewBox, width: width * zoom, height: height * zoom, role: "group", "aria-label": "Dependency graph" },
    svg("marker", { ...head, orient: "auto-start-reverse" }, svg("path", { d: "M0 0.5L8 4L0 7.5z" })),
    svg("g", {}, layout.lanes.map((lane) => drawLane(lane, layout.height))),
    svg("g", {}, layout.lines.map((line) => drawLine(line, tone(line)))),
    svg("g", {}, layout.boxes.map((box) => drawBox(box, layout, selected))),
    svg("g", {}, layout.lines.map((line) => drawLabel(line, tone(line), taken))),
  );
}

const drawLane = ({ cluster, x, width }, height) =>
  svg(
    "g",
    { class: "lane" },
    svg("rect", { x, width, height, rx: 12 }),
    svg("text", { x: x + 16, y: 25 }, shortened(cluster, width - 32, "600 13px")),
  );

const sentence = (line) =>
  `${line.relation}${line.reason && `: ${line.reason}`}${line.count > 1 ? ` (${count(line.count)} edges)` : ""}`;

function drawLine(line, tone) {
  const d = line.points
    .map(([x, y], at) => {
      if (at === 0) return `M${x} ${y}`;
      const [fromX, fromY] = line.points[at - 1];
      return `C${fromX} ${(fromY + y) / 2} ${x} ${(fromY + y) / 2} ${x} ${y}`;
    })
    .join("");
  return svg(
    "g",
    { class: `line ${tone}`, "data-relation": line.relation },
    svg("title", {}, sentence(line)),
    svg("path", { d, class: "reach" }),
    svg("path", { d, [line.upwards ? "marker-start" : "marker-end"]: "url(#head)" }),
  );
}

// A point on the curve that drawLine makes between two rows.
const along = ([x1, y1], [x2, y2], t) => [x1 + (x2 - x1) * t * t * (3 - 2 * t), y1 + (y2 - y1) * (1.5 * t * (1 - t) + t ** 3)];

// Lines that cross share a label. One that would cover another is shown only while one of its boxes is selected.
function drawLabel(line, tone, taken) {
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
    { class: `label ${tone} ${free ? "" : "crowded"}` },
    svg("title", {}, sentence(line)),
    svg("rect", { x: x - width / 2, y: y - 9, width, height: 18, rx: 9 }),
    svg("text", { x, y: y + 3.5 }, text),
  );
}

function drawBox(box, layout, selected) {
  const { boxWidth: width, boxHeight: height } = layout;
  const mark = box.node?.destroys ? "data" : box.node?.trashes ? "trash" : box.node?.action === "orphan" ? "orphan" : "";
  const lift = box.node ? 0 : 3;
  return svg(
    "a",
    {
      class: `box ${box.id === selected ? "selected" : ""}`,
      href: selecting(box.node ? { object: box.id } : { group: box.id }),
      transform: `translate(${box.x - width / 2} ${box.y - height / 2})`,
      "data-state": stateOf(box),
    },
    svg("title", {}, `${box.node?.ref ?? box.title}: ${breakdown(box.states)}`),
    !box.node && svg("rect", { class: "frame", x: 4, y: 4, width, height, rx: 8 }),
    svg("rect", { class: "frame", width, height, rx: 8 }),
    svg("circle", { cx: 15, cy: 16 - lift, r: 4 }),
    svg("text", { class: "name", x: 26, y: 20 - lift }, shortened(box.title, width - 34 - mark.length * 8, "600 13px")),
    svg("text", { class: "kind", x: 26, y: 36 - 1.5 * lift }, subtitle(box, width - 34)),
    mark && svg("text", { class: `mark ${mark}`, x: width - 9, y: 19 }, mark),
    !box.node && svg("g", { class: "meter" }, meter(box.states, layout)),
  );
}

// A group whose members differ says how many are in its most urgent state.
function subtitle(box, width) {
  if (Object.keys(box.states).length === 1) return shortened(box.subtitle, width, "11px");
  const state = stateOf(box);
  return svg("tspan", { class: "urgent" }, `${count(box.states[state])} ${state}`);
}

function meter(states, { boxWidth, boxHeight }) {
  const present = STATES.filter((state) => states[state]);
  const unit = (boxWidth - 22 - present.length * LEAST_SHARE) / Object.values(states).reduce((sum, each) => sum + each);
  let x = 11;
  return present.map((state) => {
    const width = LEAST_SHARE + states[state] * unit;
    const part = svg("rect", { "data-state": state, x, y: boxHeight - 9, width, height: 4 });
    x += width;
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
