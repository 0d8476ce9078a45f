// The panel beside the graph: why one object waits, the members of a group, or a Teardown's own report.

import { get } from "./client.js";
import { badge, count, html, notice } from "./dom.js";
import { href, selecting } from "./place.js";

const MEMBERS_SHOWN = 100;
const HEALTHY = ["WaitsFor", "Contents", "Finalizer", "InProgress", "Kept", "More"];

const section = (title, items) => items?.length > 0 && html("section", {}, html("h3", {}, title), html("ul", {}, items));
const item = (...children) => html("li", {}, children);
// A reference breaks after a slash rather than inside a name.
const breakable = (text) => text.split(/(?<=\/)/).map((piece) => [piece, html("wbr")]);
const reference = (ref) => html("div", { class: "ref" }, breakable(ref));
const back = () => html("a", { class: "close", href: selecting({}), "aria-label": "Close" }, "×");

let asked = {};

// An answer may cost the daemon a whole plan, so the slower it came, the longer it is kept.
async function askWhy({ id, state }, teardown) {
  const [key, began] = [[id, state, teardown].join(), performance.now()];
  if (asked.key !== key || began > asked.until) {
    const answer = await get("why", { id, teardown }).catch((error) => ({ error }));
    asked = { key, answer, until: began + 20 * (performance.now() - began) };
  }
  return asked.answer;
}

export async function objectPanel(layout, id, teardown) {
  const node = layout.boxes.find((box) => box.id === id)?.node;
  if (!node) return [back(), notice("This object is no longer in the graph.")];
  const why = node.state === "Gone" ? null : await askWhy(node, teardown);
  const link = (other) => {
    const box = layout.boxes.find((each) => each.id === other);
    return other === id ? "this" : html("a", { href: selecting(box.node ? { object: other } : { group: other }) }, box.title);
  };
  const edges = layout.lines
    .filter((line) => line.source === id || line.target === id)
    .map((line) => item(link(line.source), ` ${line.relation.replace("part of", "is part of")} `, link(line.target), html("small", {}, line.reason)));
  return [
    back(),
    html("h2", {}, node.name, " ", badge(node.state)),
    reference(node.ref),
    node.action && section("Plan", [item(html("b", {}, node.action), `: ${node.reason}`)]),
    node.destroys && html("p", { class: "fault" }, `Destroys data: ${node.destroys}`),
    why && section(node.state === "Present" ? "If it were deleted now" : "Why", explanation(why)),
    section("Edges", edges),
  ];
}

function explanation({ error, causes }) {
  if (error) return [item(error.status === 404 ? "It is gone." : error.message)];
  return causes.length ? causes.map(cause) : [item("Nothing holds it.")];
}

function cause({ reason, message, remedy, leaks, causes }) {
  return html(
    "li",
    { class: "cause" },
    html("span", causes.length || HEALTHY.includes(reason) ? {} : { class: "fault" }, breakable(message)),
    leaks && html("small", {}, `Stripping the finalizer would leak: ${leaks}`),
    remedy && html("code", {}, remedy),
    causes.length > 0 && html("ul", {}, causes.map(cause)),
  );
}

export async function membersPanel(subject, group, search) {
  const page = await get("graph", { ...subject, group, search, limit: MEMBERS_SHOWN });
  const member = (node) =>
    item(html("a", { class: "member", href: selecting({ object: node.id }), "data-state": node.state, title: node.state }, node.ref));
  return [
    group && back(),
    html("h2", {}, `${count(page.total)} ${page.total === 1 ? "object" : "objects"}`),
    html("ul", {}, page.nodes.map(member)),
    page.continue && notice(`These are the first ${MEMBERS_SHOWN}. Search to find the others.`),
  ];
}

export async function teardownPanel(name, remnants) {
  const { spec, status } = await get(`teardowns/${encodeURIComponent(name)}`);
  const lines = (title, texts) => section(title, texts?.map((text) => item(text)));
  const reports = (title, kind, list) =>
    section(title, list?.map(({ ref, message }) => item(!message.includes(ref) && reference(ref), html("span", { class: kind }, breakable(message)))));
  const approval = JSON.stringify({ spec: { approvedDigest: status.digest } });
  const left = [...remnants.values()].filter((remnant) => remnant.teardown === name).length;
  return [
    status.phase === "AwaitingApproval" &&
      section("To approve", [item(html("code", {}, `kubectl patch teardown ${name} --type merge -p '${approval}'`))]),
    reports("Blocked by", "fault", status.blockers),
    reports("Waiting on", "", status.waiting),
    lines("Destroys data", status.destroys),
    lines("Keeps", status.keeps),
    lines("Orphans", status.orphans),
    left > 0 && lines("Left behind", [html("a", { href: href({ view: "remnants" }) }, `${count(left)} in Remnants`)]),
    lines("Notes", status.notes),
    lines("Options", Object.entries(spec).filter(([key]) => key !== "targets").map(([key, value]) =>
      `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`)),
  ];
}
