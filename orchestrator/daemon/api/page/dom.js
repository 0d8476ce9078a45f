// Every string from a cluster reaches the page through these, as a text node or an attribute's value.

export const byId = (id) => document.getElementById(id);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// What has not changed is left alone, so that a refresh takes no selection, focus or click away.
export function show(parent, ...children) {
  const wanted = [...html("div", {}, children).childNodes];
  wanted.forEach((child, index) => {
    const present = parent.childNodes[index];
    if (!present) parent.append(child);
    else if (!present.isEqualNode(child)) present.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export const count = (number) => number.toLocaleString("en");

export const badge = (state) => html("span", { class: "badge", "data-state": state }, state.replace(/\B[A-Z]/g, " $&"));

export const notice = (text) => html("p", { class: "notice" }, text);
