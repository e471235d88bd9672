// Defines an htmx swap that changes only what differs, so that the focus, typed text, selections
// and scroll positions survive a refresh. Elements are matched by id, or else by tag and order. The
// content of an element with data-keep is left alone.

import { showTimes } from "./times.js";

htmx.defineExtension("morph", {
  handleSwap(style, target, fragment) {
    if (style !== "morph") return false;
    showTimes(fragment);
    morphChildren(target, fragment);
    htmx.process(target);
    return [];
  },
});

// htmx reads a request's address only once, so an element whose address has changed must be
// replaced.
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return [node.nodeName, node.id, node.getAttribute("hx-get"), node.getAttribute("hx-post")].join();
}

function isInUse(node) {
  return node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
}

function isAfter(node, other) {
  return other && other.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
}

function morphChildren(parent, model) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const children = [...model.childNodes].map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old) morph(old, fresh);
    return old ?? fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();

  let place = parent.firstChild;
  for (const child of children) {
    // Moving an element would lose its focus or selection, so the others are moved around it.
    if (child !== place && isInUse(child) && isAfter(child, place)) {
      place = child;
    } else if (child instanceof Element && child.parentNode === parent) {
      while (place && !(place instanceof Element)) place = place.nextSibling;
    }
    if (child === place) place = place.nextSibling;
    else if (child.parentNode === parent && parent.moveBefore) parent.moveBefore(child, place);
    else parent.insertBefore(child, place);
  }
}

function morph(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    const isUsersChoice = name === "open" && value === null;
    if (isUsersChoice || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}
