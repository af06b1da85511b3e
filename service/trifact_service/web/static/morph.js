// Make elements look like the server's newer ones, and keep focus, scrolling and what is being typed.

export const beingEdited = new WeakSet();

export function morphChildren(parent, model) {
  let at = parent.firstChild;
  const dropUpTo = (end) => {
    while (at !== end) [at] = [at.nextSibling, at.remove()];
  };
  for (const node of [...model.childNodes]) {
    let match = at;
    while (node.id && match && match.id !== node.id) match = match.nextSibling;
    if (match?.nodeName === node.nodeName && match.id === node.id) {
      dropUpTo(match);
      morph(match, node);
      at = match.nextSibling;
    } else {
      parent.insertBefore(node, at);
    }
  }
  dropUpTo(null);
}

export function morph(node, model) {
  if (!(node instanceof Element)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  const isSlot = model.hasAttribute("data-src"); // its content and its state are fetched apart
  const isFolded = node.matches("details:not([data-open])"); // the reader opens and closes those
  const value = model.value;
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    if ((isSlot && !name.startsWith("data-")) || (isFolded && name === "open")) continue;
    if (!model.hasAttribute(name)) node.removeAttribute(name);
    else if (node.getAttribute(name) !== model.getAttribute(name)) node.setAttribute(name, model.getAttribute(name));
  }
  if (!isSlot) morphChildren(node, model);
  if (node.matches("input, select") && !beingEdited.has(node) && node.value !== value) node.value = value;
}
