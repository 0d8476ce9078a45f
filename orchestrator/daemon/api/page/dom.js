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

// Changes only what differs, so that a refresh takes no selection, focus, scroll position or click away.
export const show = (parent, ...children) => updateChildren(parent, html("div", {}, children));

function updateChildren(parent, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((child, index) => {
    const present = parent.childNodes[index];
    if (present) update(present, child);
    else parent.append(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(present, wanted) {
  if (present.isEqualNode(wanted)) return;
  if (!(present instanceof Element) || present.nodeName !== wanted.nodeName) return present.replaceWith(wanted);
  const { value } = wanted;
  for (const name of present.getAttributeNames()) if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  for (const attribute of wanted.attributes) present.setAttribute(attribute.name, attribute.value);
  updateChildren(present, wanted);
  if (present.matches("input:not(:focus), select")) present.value = value;
}
