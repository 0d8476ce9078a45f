// One event stream keeps the lists current and says when to draw again.

import { get, getAll, listen } from "./client.js";
import { byId, html, notice, show } from "./dom.js";
import { drawGraph, drawNothing, rescale, zoomBy } from "./graph.js";
import { membersPanel, objectPanel, teardownPanel } from "./inspector.js";
import { clusterTable, newestFirst, remnantTable, teardownHeading, teardownList } from "./lists.js";
import { href, place, takeToken } from "./place.js";

const PAUSE = 250;
const LOOK_EVERY = 3000;
const RECONNECT_AFTER = 2000;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

let known = null;
let stream = null;
let drawing = false;
let stale = false;

function signOut(why = "") {
  sessionStorage.removeItem("token");
  stream?.stop.abort();
  known = stream = null;
  drawNothing("");
  for (const id of ["teardowns", "heading", "details", "sheet", "link"]) show(byId(id));
  for (const id of ["tabs", "sign-out", "stage", "sheet"]) byId(id).hidden = true;
  byId("sign-in").hidden = false;
  show(byId("refusal"), why);
  byId("token").focus();
}

function setLink(state, text) {
  show(byId("link"), html("span", { "data-state": state }, text));
}

async function follow(teardown) {
  stream?.stop.abort();
  stream = { teardown, stop: new AbortController() };
  const { signal } = stream.stop;
  while (!signal.aborted) {
    try {
      await listen({ teardown }, signal, (name, data) => hear(name, data, signal));
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401 || error.status === 403) return signOut(error.message);
      if (error.status === 404 && teardown) {
        teardown = "";
        continue;
      }
      setLink("Unreachable", `Not live: ${error.status ? error.message : "the daemon cannot be reached"}`);
      await sleep(RECONNECT_AFTER);
    }
    await sleep(PAUSE);
  }
}

async function hear(name, data, signal) {
  if (name === "reset") {
    const [teardown, cluster, remnant] = await Promise.all(["teardowns", "clusters", "remnants"].map(getAll));
    if (signal.aborted) return;
    known = { teardown, cluster, remnant };
    setLink("Ready", "Live");
  } else if (name === "removed") {
    known?.[data.kind].delete(data.name);
  } else {
    known?.[name]?.set(data.name, data);
  }
  redraw();
}

async function redraw() {
  stale = true;
  if (drawing) return;
  drawing = true;
  try {
    while (stale && known && !document.hidden) {
      stale = false;
      await draw();
      await sleep(PAUSE);
    }
  } finally {
    drawing = false;
  }
}

async function draw() {
  const { view = "teardowns", teardown = "", cluster = "", namespace = "" } = place();
  const table = { clusters: () => clusterTable(known.cluster), remnants: () => remnantTable(known.remnant) };
  const isSheet = Object.hasOwn(table, view);
  for (const tab of byId("tabs").children) tab.setAttribute("aria-current", tab.dataset.view === view);
  byId("sign-in").hidden = true;
  byId("tabs").hidden = byId("sign-out").hidden = false;
  byId("sheet").hidden = !isSheet;
  byId("stage").hidden = isSheet;
  byId("narrow").hidden = view !== "graph";
  byId("picker").hidden = byId("heading").hidden = view === "graph";
  if (isSheet) return show(byId("sheet"), table[view]());

  if (view === "graph") {
    const options = [...known.cluster.keys()].map((name) => html("option", {}, name));
    show(byId("cluster"), html("option", { value: "" }, "All clusters"), options);
    byId("cluster").value = cluster;
    if (document.activeElement !== byId("namespace")) byId("namespace").value = namespace;
    return drawSubject({ cluster, namespace }, "No object here has an edge.");
  }

  const chosen = known.teardown.get(teardown);
  show(byId("teardowns"), teardownList(known.teardown, teardown, byId("filter").value));
  show(byId("heading"), chosen && teardownHeading(chosen));
  if (chosen) {
    const ended = "It has finished. A graph is kept only for a Teardown that was watched.";
    return drawSubject({ teardown }, chosen.finishedAt ? ended : "Nothing is planned yet.");
  }
  if (!teardown && known.teardown.size) return location.replace(href({ teardown: newestFirst(known.teardown)[0].name }));
  show(byId("details"));
  drawNothing(teardown ? `No Teardown is called ${teardown}.` : "No Teardowns yet. Start one with: unwind delete TARGET --submit");
}

async function drawSubject(subject, whenEmpty) {
  const [address, { object, group }, search] = [location.hash, place(), byId("search").value.trim()];
  const isCurrent = () => known && address === location.hash;
  let panel = [];
  try {
    const layout = await get("layout", { ...subject, focus: object });
    if (!isCurrent()) return;
    const hint = subject.teardown ? "The top goes first" : "Dependents and parts are on top";
    if (layout.boxes.length) drawGraph(layout, object ?? group, hint);
    else drawNothing(whenEmpty);
    panel = await choosePanel(subject, layout, object, group, search).catch((error) => notice(error.message));
  } catch (error) {
    // While the daemon is away the last picture stays, and the header says that it is not live.
    if (!error.status || !isCurrent()) return;
    drawNothing(error.message);
  }
  if (isCurrent()) show(byId("details"), panel);
}

async function choosePanel(subject, layout, object, group, search) {
  if (object && !search) return objectPanel(layout, object, subject.teardown);
  if (group || search) return membersPanel(subject, group, search);
  const report = subject.teardown && (await teardownPanel(subject.teardown, known.remnant));
  return [report, layout.boxes.length > 0 && notice("Select an object to see why it waits.")];
}

function arrive() {
  const { teardown = "" } = place();
  const isNewToken = takeToken();
  if (!sessionStorage.getItem("token")) return signOut();
  if (isNewToken || stream?.teardown !== teardown) follow(teardown);
  byId("search").value = "";
  redraw();
}

function onSubmit(id, handler) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handler();
  });
}

function narrow() {
  location.hash = href({ view: "graph", cluster: byId("cluster").value, namespace: byId("namespace").value.trim() });
}

onSubmit("sign-in", () => {
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  follow(place().teardown ?? "");
});
onSubmit("narrow", narrow);
byId("narrow").addEventListener("change", narrow);
byId("sign-out").addEventListener("click", () => signOut());
byId("filter").addEventListener("input", redraw);
byId("search").addEventListener("input", redraw);
byId("smaller").addEventListener("click", () => zoomBy(0.8));
byId("larger").addEventListener("click", () => zoomBy(1.25));
byId("fit").addEventListener("click", () => zoomBy(null));
new ResizeObserver(rescale).observe(byId("middle"));
addEventListener("hashchange", arrive);
document.addEventListener("visibilitychange", redraw);
// No event tells of a new edge, or of a change in why an object waits.
setInterval(redraw, LOOK_EVERY);
arrive();
