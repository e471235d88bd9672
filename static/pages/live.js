// Refreshes the regions that are marked data-live="SECONDS". A child <template data-refresh>
// overrides the interval. With 0 seconds, a region is refreshed only on demand.
//
// A region with data-topics is also refreshed as soon as one of those topics changes, unless its
// override is 0. The time by which a refresh comes early is added to the wait for the next, so a
// region asks no more often on average than its timer alone would.

import { hearsChanges, leastQueueSeconds, listenForChanges } from "./changes.js";
import "./morph.js";
import { isAnotherUsersSession } from "./session.js";

const RETRY_SECONDS = 3;
const GIVE_UP_SECONDS = 60;
const MAX_INTERVALS_AHEAD = 2;
// A region without a timer follows changes as often as one with this interval.
const UNTIMED_SECONDS = 1;

const schedules = new WeakMap();
const versions = new WeakMap();

export function refreshAll() {
  for (const region of document.querySelectorAll("[data-live]")) htmx.trigger(region, "refresh");
}

function scheduleOf(region) {
  // A region that each response replaces hands its schedule on through its parent.
  const key = region.matches("[hx-swap=outerHTML]") ? region.parentElement : region;
  if (!schedules.has(key)) {
    schedules.set(key, {
      refreshedAt: performance.now(),
      aheadBy: 0, // The milliseconds by which its refreshes have come before their time.
      request: null,
      hasFailed: false,
      hasChanged: false,
    });
  }
  return schedules.get(key);
}

const overrideOf = (region) => region.querySelector(":scope > [data-refresh]")?.dataset.refresh;

// A refresh could replace a button whose request is under way, and its answer would then be lost.
const awaitsAnswer = (region) => region.querySelector("button.htmx-request") !== null;

function intervalOf(region) {
  if (scheduleOf(region).hasFailed) return RETRY_SECONDS;
  const seconds = Number(overrideOf(region) ?? region.dataset.live);
  const showsQueue = region.matches("[data-topics~=queue]");
  return seconds && showsQueue ? Math.max(seconds, leastQueueSeconds()) : seconds;
}

function refreshIfDue(region) {
  const schedule = scheduleOf(region);
  const seconds = intervalOf(region);
  const isWanted = schedule.hasChanged && overrideOf(region) !== "0" && !schedule.hasFailed;
  if (schedule.request || awaitsAnswer(region) || !(seconds || isWanted)) return;
  const interval = (seconds || UNTIMED_SECONDS) * 1000;
  const maxAhead = MAX_INTERVALS_AHEAD * interval;
  const dueAt = schedule.refreshedAt + interval + Math.min(schedule.aheadBy, maxAhead);
  const earlyBy = dueAt - performance.now();
  if (earlyBy > (isWanted ? maxAhead : 0)) return;
  htmx.trigger(region, "refresh");
  schedule.aheadBy = Math.max(earlyBy, 0);
}

function refreshDue() {
  const isActive = !document.hidden && !isAnotherUsersSession();
  listenForChanges(isActive && document.querySelector("[data-live][data-topics]") !== null);
  if (isActive) document.querySelectorAll("[data-live]").forEach(refreshIfDue);
}
setInterval(refreshDue, 100);

document.addEventListener("changed", ({ detail: topics }) => {
  for (const region of document.querySelectorAll("[data-live][data-topics]")) {
    const isNamed = region.dataset.topics.split(" ").some((topic) => topics?.includes(topic));
    // What was missed while there was no socket is left to the timer, if the region has one.
    if (isNamed || (topics === null && !intervalOf(region))) scheduleOf(region).hasChanged = true;
  }
  refreshDue();
});

// The page's own user may have signed in again, in the tab or window that they have just left.
addEventListener("focus", () => isAnotherUsersSession() && refreshAll());

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (!detail.elt.matches("[data-live]")) return;
  // A dead SSH tunnel neither responds nor refuses, so without a timeout the region would wait for
  // ever.
  detail.timeout = GIVE_UP_SECONDS * 1000;
  if (hearsChanges()) detail.headers["Hears-Changes"] = "true";
  if (versions.has(detail.elt)) detail.headers["If-None-Match"] = versions.get(detail.elt);
  if (!detail.elt.matches("[data-with-query]")) return;
  for (const [name, value] of new URLSearchParams(location.search)) detail.parameters[name] = value;
});

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr } }) => {
  if (!elt.matches("[data-live]")) return;
  // A change that is announced from now on may not be in the response, and causes one more.
  const schedule = Object.assign(scheduleOf(elt), { request: xhr, hasChanged: false });
  xhr.addEventListener("loadend", () => {
    if (schedule.request !== xhr) return;
    const hasFailed = xhr.status === 0 || xhr.status >= 400;
    Object.assign(schedule, { request: null, refreshedAt: performance.now(), hasFailed });
    if (hasFailed) schedule.aheadBy = 0;
    else if (schedule.hasChanged) refreshDue();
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
