// The one place that knows whether what is on the screen is current. Silence counts as much as an error.

import { byId, html, show } from "./dom.js";
import { clock, date } from "./format.js";

const CURRENT_FOR = 6000;
const HOUR = 3600_000;

let asOf = null; // when the data on the screen was last known to be right
let problem = "";
let watching = false;

export function confirm(time) {
  [asOf, problem, watching] = [time, "", true];
  draw();
}

export function doubt(why) {
  [problem, watching] = [why, true];
  draw();
}

// For when the screen has been cleared.
export function forget() {
  [asOf, problem, watching] = [null, "", false];
  draw();
}

function draw() {
  const age = Date.now() - asOf;
  const state = !watching ? "" : !problem && age < CURRENT_FOR ? "Live" : "Stale";
  const since = asOf ? ` since ${(age < HOUR ? clock : date)(asOf)}` : "";
  const text = state === "Live" ? "Live" : `Not current${since}: ${problem || "waiting for the daemon"}`;
  document.body.dataset.freshness = state;
  show(byId("freshness"), state && html("span", { class: "dot", "data-state": state }, text));
}

setInterval(draw, 500);
document.addEventListener("visibilitychange", draw);
