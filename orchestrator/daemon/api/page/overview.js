// The first screen: does anything need me?

import { allowing } from "./client.js";
import { html } from "./dom.js";
import { findingParts, findingView } from "./findings.js";
import { count, date, distance, plural } from "./format.js";
import { changing, href } from "./place.js";
import { teardownRow } from "./teardowns.js";
import { aside, badge, notice, panel, reference, title } from "./widgets.js";

const SHOWN = 5;
const MOST = 1000;
const EXPIRIES_KEPT_FOR = 10_000;

const entry = (...children) => html("div", { class: "entry" }, html("div", {}, children));

const findingRow = (finding) => entry(findingParts(finding));

const clusterRow = ({ name, state, error, guardMessage }) =>
  entry(
    html("div", { class: "row" }, html("a", { href: href({ view: "clusters" }) }, html("b", {}, name)), badge(state === "Ready" ? "Unguarded" : state)),
    html("p", {}, state === "Ready" ? guardMessage : error || "It is being read."),
  );

const expiryRow = ({ ref, state, notBefore, deleteData, reason }) =>
  entry(
    html("div", { class: "row" }, reference(ref), badge(state), deleteData && badge("data", "with its data")),
    aside(notBefore && `${new Date(notBefore) > Date.now() ? `In ${distance(notBefore)}` : "Due"}, ${date(notBefore)}: `, reason),
  );

// A topic whose `total` is undefined could not be read, and never counts as fine.
async function readTopics(place, client) {
  const limit = (id) => (place.all === id ? MOST : SHOWN);
  const teardowns = (id, attention) => client.get("teardowns", { attention, order: "urgency", limit: limit(id) });
  const [approvals, stuck, recent, clusters, findings, expiries] = await Promise.all([
    teardowns("approvals", "Approval"),
    teardowns("stuck", "Stuck"),
    teardowns("recent", "None"),
    client.get("clusters", { limit: MOST }),
    client.get("findings", { limit: limit("findings") }).catch(allowing(503)),
    client.getSeldom("expiries", { soon: true, limit: limit("expiries") }, { keepFor: EXPIRIES_KEPT_FOR }).catch(allowing(503)),
  ]);
  const troubled = clusters.items.filter(({ state, guarded }) => state !== "Ended" && (state !== "Ready" || guarded === false));
  const unchecked = findings.unchecked?.length > 0 && `Not checked: ${findings.unchecked.join("; ")}`;
  return [
    { id: "approvals", heading: "Awaiting approval", state: "AwaitingApproval", row: teardownRow, ...approvals },
    { id: "stuck", heading: "Stuck runs", state: "Stuck", row: teardownRow, ...stuck },
    { id: "findings", heading: "Findings", state: "Stuck", row: findingRow, ...findings, items: findings.findings, caveat: unchecked },
    { id: "clusters", heading: "Clusters in trouble", state: "Unreachable", row: clusterRow, items: troubled, total: troubled.length },
    { id: "expiries", heading: "Expiring soon", state: "Announced", row: expiryRow, ...expiries },
    { id: "recent", heading: "Other Teardowns", row: teardownRow, ...recent },
  ];
}

const toneOf = ({ total, state, caveat }) => (total ? state : total === undefined || caveat ? "Unknown" : "Ready");

const tile = (topic) =>
  html("div", { class: "tile", "data-state": toneOf(topic) }, html("b", {}, topic.total === undefined ? "?" : count(topic.total)), topic.heading);

function topicPanel({ id, heading, state, row, items = [], total, refusal, caveat }) {
  const more = items.length < MOST && html("a", { href: changing({ all: id }) }, "Show more");
  return panel(
    { id, heading, total, state },
    items.map(row),
    total > items.length && html("p", { class: "pager" }, `${count(total - items.length)} more`, more),
    refusal && notice(`Unknown: ${refusal}`),
    caveat && html("p", { class: "pager" }, caveat),
    total === 0 && !caveat && notice("None."),
  );
}

export async function overview(place, client) {
  if (place.finding) return findingView(place, client);
  const topics = await readTopics(place, client);
  const recent = topics.pop();
  const total = topics.reduce((sum, topic) => sum + (topic.total ?? 0), 0);
  const open = topics.filter((topic) => toneOf(topic) !== "Ready");
  const calm = open.length ? "Nothing is known to need you" : "Nothing needs you";
  const [runs, others] = [true, false].map((isRun) => open.filter((topic) => (topic.row === teardownRow) === isRun).map(topicPanel));
  return [
    title(total ? `${plural(total, "thing")} ${total === 1 ? "needs" : "need"} you` : calm, "Across every cluster that this daemon reads."),
    html("div", { class: "tiles" }, topics.map(tile)),
    html("div", { class: "columns" }, html("div", {}, runs, topicPanel(recent)), others.length > 0 && html("div", {}, others)),
  ];
}
