// Keeps the announcements at the top of the page current. They are on every page and seldom change,
// so unlike a live region they open no WebSocket of their own, and a failure is not shown.

import { hearsChanges } from "../pages/changes.js";
import { isAnotherUsersSession, isSignedOut } from "../pages/session.js";

const SECONDS = { alone: 10, withNotices: 60 };
// Everyone hears of a change at once, so each tab waits for a part of this time.
const SPREAD_SECONDS = 2;

const region = document.querySelector("#announcements");
const now = () => performance.now() / 1000;
let askedAt = now();
let dueAt = Infinity;

function refreshIn(seconds) {
  dueAt = Math.min(dueAt, now() + seconds + Math.random() * SPREAD_SECONDS);
}

function awaitStartOrEnd() {
  const next = region.querySelector("[data-changes-in]");
  if (next) refreshIn(Number(next.dataset.changesIn));
}

function refresh() {
  [askedAt, dueAt] = [now(), Infinity];
  htmx.trigger(region, "refresh");
}

function refreshIfDue() {
  const interval = hearsChanges() ? SECONDS.withNotices : SECONDS.alone;
  if (document.hidden || isAnotherUsersSession()) return;
  if (now() >= Math.min(dueAt, askedAt + interval)) refresh();
}

if (region) {
  awaitStartOrEnd();
  setInterval(refreshIfDue, 500);
  region.addEventListener("htmx:afterOnLoad", awaitStartOrEnd);
  document.addEventListener("announced", refresh);
  document.addEventListener("changed", ({ detail: topics }) => {
    const mayHaveMissed = topics === null && now() - askedAt > SECONDS.alone;
    if (mayHaveMissed || topics?.includes("announcements")) refreshIn(0);
  });
  // A plain form that is refused for new terms gets an empty answer, and this request says why.
  document.addEventListener("submit", (event) => event.defaultPrevented || refreshIn(0));
  // The user may have accepted the terms in the tab that they have just left.
  addEventListener("focus", () => isSignedOut() && refresh());
}
