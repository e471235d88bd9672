// Refreshes regions marked data-live="SECONDS", and puts filters into the address.
// A child <template data-refresh> overrides the interval; 0 means only on demand.

import "./morph.js";

const askedAt = new WeakMap();
const waiting = new WeakMap();

export function refreshAll() {
  for (const region of document.querySelectorAll("[data-live]")) htmx.trigger(region, "refresh");
}

function refreshDue() {
  if (document.hidden) return;
  const now = performance.now();
  for (const region of document.querySelectorAll("[data-live]")) {
    const override = region.querySelector(":scope > [data-refresh]");
    const seconds = Number(override?.dataset.refresh ?? region.dataset.live);
    if (!askedAt.has(region)) askedAt.set(region, now);
    if (seconds && !waiting.has(region) && now - askedAt.get(region) >= seconds * 1000) {
      htmx.trigger(region, "refresh");
    }
  }
}
setInterval(refreshDue, 100);

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr } }) => {
  waiting.set(elt, xhr);
  xhr.addEventListener("loadend", () => {
    askedAt.set(elt, performance.now());
    if (waiting.get(elt) === xhr) waiting.delete(elt);
  });
});

// Links and fields marked data-stay change the address and refresh their region, without a load.

function stay(control, address, { replace }) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  const region = control.closest("[data-live]") ?? document.querySelector("[data-live][hx-get='']");
  htmx.trigger(region, "refresh");
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  stay(link, link.href, { replace: link.dataset.stay === "replace" });
});

const typing = new WeakMap();
let lastTyped = null;

document.addEventListener("input", ({ target: field }) => {
  if (!field.matches("[data-stay]")) return;
  const isText = field instanceof HTMLInputElement;
  const apply = () => {
    const address = new URL(location.href);
    for (const name of [field.name, "page", "open"]) address.searchParams.delete(name);
    if (field.value) address.searchParams.set(field.name, field.value);
    if (field.dataset.stay === "load") location.assign(address);
    else stay(field, address, { replace: isText && field === lastTyped });
    lastTyped = field;
  };
  clearTimeout(typing.get(field));
  typing.set(field, setTimeout(apply, isText ? 200 : 0));
});

// Fields keep what was typed into them, so going back needs the page afresh.
addEventListener("popstate", () => location.reload());
