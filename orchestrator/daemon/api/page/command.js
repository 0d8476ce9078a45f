// A command to run, with a button that copies it and says whether it did.

import { html, show } from "./dom.js";

const CONFIRMED_FOR = 3000;

let last = null; // the text that was copied a moment ago, and how that went

const label = (text) => (last?.text === text ? last.outcome : "Copy");

// A browser would break a line after either dash of a flag.
const withWholeFlags = (text) => text.split(/(?<= )(--?[a-z-]+)/).map((piece, at) => (at % 2 ? html("span", { class: "flag" }, piece) : piece));

export const command = (text) =>
  html("div", { class: "command" }, html("code", {}, withWholeFlags(text)), html("button", { class: "copy", type: "button", "aria-live": "polite" }, label(text)));

// A command begins a clause or follows "run", "with" or "see". It ends at a backtick, or at punctuation outside quotes.
const COMMAND = /(?<=^|[:;] |`|\b(?:run|with|see) )(?:kubectl|unwind) (?:'[^']*'|"[^"]*"|[^'";,`\n]|[;,](?! ))+/g;

// Advice in words, with each of its commands set apart where it stands.
export function remedy(text) {
  if (!text) return null;
  const commands = (text.match(COMMAND) ?? []).map(command);
  const words = text.split(COMMAND).map((piece) => piece.replace(/^[`;, ]+|[` ]+$/g, ""));
  return html("div", { class: "remedy" }, words.map((piece, at) => [piece && html("p", {}, piece), commands[at]]));
}

// A message may quote a controller or an annotation, so commands are looked for only in the remedy that it ends with.
export const withoutRemedy = (message, advice) => (advice && message.endsWith(`; ${advice}`) ? message.slice(0, -advice.length - 2) : message);

function relabel() {
  for (const button of document.querySelectorAll(".copy")) show(button, label(button.previousSibling.textContent));
}

export async function copy(button) {
  const text = button.previousSibling.textContent;
  const outcome = await navigator.clipboard.writeText(text).then(() => "Copied", () => "Not copied");
  const attempt = { text, outcome };
  last = attempt;
  relabel();
  setTimeout(() => {
    if (last === attempt) last = null;
    relabel();
  }, CONFIRMED_FOR);
}
