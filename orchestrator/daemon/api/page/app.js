// Shows the view that the address names, and asks for it again every two seconds.
//
// A view is a function from the address and a client to everything on the screen, heading included. It is shown whole
// or not at all, so one object's data cannot stand under another's name.

import { Client } from "./client.js";
import { clustersView } from "./clusters.js";
import { copy } from "./command.js";
import { byId, html, show } from "./dom.js";
import { graphView } from "./explorer.js";
import * as freshness from "./freshness.js";
import { historyView } from "./history.js";
import { overview } from "./overview.js";
import { filtering, href, place, selecting, takeToken } from "./place.js";
import { remnantsView } from "./remnants.js";
import { forgetPosition, notePaging, reveal } from "./scrolling.js";
import { teardownView } from "./teardown.js";
import { teardownsView } from "./teardowns.js";
import { notice } from "./widgets.js";

const POLL_EVERY = 2000;
const TYPING_PAUSE = 200;
const TABS = new Map([
  ["", { title: "Overview", view: overview }],
  ["teardowns", { title: "Teardowns", view: teardownsView }],
  ["history", { title: "History", view: historyView }],
  ["graph", { title: "Graph", view: graphView }],
  ["clusters", { title: "Clusters", view: clustersView }],
  ["remnants", { title: "Remnants", view: remnantsView }],
]);

let following = null;
let subject = null; // the view or Teardown on the screen
let typing = null;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function signOut(why = "") {
  sessionStorage.removeItem("token");
  following?.abort();
  subject = null;
  freshness.forget();
  for (const id of ["tabs", "replica", "view"]) show(byId(id));
  document.title = "Unwind";
  byId("sign-out").hidden = true;
  byId("sign-in").hidden = false;
  show(byId("refusal"), why);
  byId("token").focus();
}

function arrive() {
  takeToken();
  if (!sessionStorage.getItem("token")) return signOut(byId("refusal").textContent);
  const here = place();
  const tab = here.teardown ? "teardowns" : TABS.has(here.view) ? here.view : "";
  const link = ([view, { title }]) => html("a", { href: href({ view }), "aria-current": view === tab && "page" }, title);
  show(byId("tabs"), [...TABS].map(link));
  document.title = `${here.teardown ?? TABS.get(tab).title} · Unwind`;
  byId("sign-out").hidden = false;
  byId("sign-in").hidden = true;
  const next = href({ tab, teardown: here.teardown, uid: here.uid, finding: here.finding });
  if (subject !== next) {
    byId("view").replaceChildren(notice("Loading…"));
    byId("view").scrollTop = 0;
    if (subject) byId("view").focus();
    subject = next;
    forgetPosition();
    freshness.forget();
  }
  following?.abort();
  following = new AbortController();
  follow(here.teardown ? teardownView : TABS.get(tab).view, here, following.signal);
}

async function follow(view, here, signal) {
  const client = new Client(signal);
  let isShown = false;
  while (!signal.aborted) {
    const began = Date.now();
    try {
      const [replica, content] = await Promise.all([client.get("replica"), view(here, client)]);
      if (signal.aborted) return;
      show(byId("view"), content);
      show(byId("replica"), !replica.leading && html("span", { class: "badge", title: "Another replica runs the Teardowns" }, "Standby"));
      if (!isShown) reveal(here);
      isShown = true;
      if (replica.hubError) freshness.doubt(`the daemon cannot read the hub: ${replica.hubError}`);
      else freshness.confirm(began);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401 || error.status === 403) return signOut(error.message);
      if (error.status === undefined) reportError(error);
      if (!isShown) {
        show(byId("view"), html("p", { class: "notice fault", role: "alert" }, `Cannot show this: ${error.message}. Trying again.`));
        freshness.forget();
      }
      freshness.doubt(error.message);
    }
    await sleep(POLL_EVERY);
    if (document.hidden) return;
  }
}

function filter({ name, value }) {
  history.replaceState(null, "", filtering({ [name]: value.trim(), ...(name !== "state" && { group: "" }) }));
  arrive();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  arrive();
});
byId("sign-out").addEventListener("click", () => signOut());
byId("skip").addEventListener("click", () => byId("view").focus());
byId("view").addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  if (target.matches("select")) filter(target);
  else typing = setTimeout(filter, TYPING_PAUSE, target);
});
addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  if (target.matches(".pager a[data-paging]")) notePaging(target);
});
addEventListener("keydown", (event) => {
  if (event.target.matches("input, select")) return;
  if (event.key === "Escape" && document.querySelector(".close")) location.hash = selecting({});
  if (event.key === "/") {
    event.preventDefault();
    document.querySelector("input[name=search]")?.focus();
  }
});
addEventListener("hashchange", () => {
  clearTimeout(typing);
  arrive();
});
document.addEventListener("visibilitychange", () => document.hidden || arrive());
arrive();
