// Refreshes the regions that are marked data-live="SECONDS". A child <template data-refresh>
// overrides the interval. With 0 seconds, a region is refreshed only on demand.

import "./morph.js";
import { isAnotherUsersSession } from "./session.js";

const RETRY_SECONDS = 3;
const GIVE_UP_SECONDS = 60;

const refreshedAt = new WeakMap();
const waiting = new WeakMap();
const failed = new WeakSet();
const versions = new WeakMap();

export function refreshAll() {
  for (const region of document.querySelectorAll("[data-live]")) htmx.trigger(region, "refresh");
}

function intervalOf(region) {
  if (failed.has(region)) return RETRY_SECONDS;
  const override = region.querySelector(":scope > [data-refresh]");
  return Number(override?.dataset.refresh ?? region.dataset.live);
}

function refreshDue() {
  if (document.hidden || isAnotherUsersSession()) return;
  const now = performance.now();
  for (const region of document.querySelectorAll("[data-live]")) {
    const seconds = intervalOf(region);
    if (!refreshedAt.has(region)) refreshedAt.set(region, now);
    if (seconds && !waiting.has(region) && now - refreshedAt.get(region) >= seconds * 1000) {
      htmx.trigger(region, "refresh");
    }
  }
}
setInterval(refreshDue, 100);

// The page's own user may have signed in again, in the tab or window that they have just left.
addEventListener("focus", () => isAnotherUsersSession() && refreshAll());

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (!detail.elt.matches("[data-live]")) return;
  // A dead SSH tunnel neither responds nor refuses, so without a timeout the region would wait for
  // ever.
  detail.timeout = GIVE_UP_SECONDS * 1000;
  if (versions.has(detail.elt)) detail.headers["If-None-Match"] = versions.get(detail.elt);
  if (!detail.elt.matches("[data-with-query]")) return;
  for (const [name, value] of new URLSearchParams(location.search)) detail.parameters[name] = value;
});

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr } }) => {
  waiting.set(elt, xhr);
  xhr.addEventListener("loadend", () => {
    if (waiting.get(elt) !== xhr) return;
    waiting.delete(elt);
    refreshedAt.set(elt, performance.now());
    if (xhr.status === 0 || xhr.status >= 400) failed.add(elt);
    else failed.delete(elt);
  });
});

// A 304 response means that nothing has changed but the time of the last poll.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { target: region, xhr } = detail;
  if (xhr.status === 304) {
    detail.shouldSwap = false;
    const [time, polledAt] = [region.querySelector("[data-polled] time"), xhr.getResponseHeader("Polled-At")];
    if (time && polledAt) Object.assign(time, { dateTime: polledAt, title: "" });
  } else if (xhr.status === 200 && xhr.getResponseHeader("ETag")) {
    versions.set(region, xhr.getResponseHeader("ETag"));
  } else {
    versions.delete(region);
  }
});
