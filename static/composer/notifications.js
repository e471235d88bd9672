// Notifies the user when a job that they are watching has ended, or there is news of an app. Unlike
// the rest of the page, this polls even while the tab is hidden, but only while either may come.

import { toast } from "../pages/notices.js";
import { send } from "../pages/requests.js";
import { ANOTHER_USER, SIGNED_OUT } from "../pages/session.js";

const SECONDS = { visible: 3, hidden: 15 };
const sources = document.querySelectorAll("meta[name=notifications]");
const timers = new Map();

function announce({ title, text, address, mark }) {
  const own = (document.documentElement.dataset.title ??= document.title);
  document.title = `${mark} ${title}`;
  addEventListener("pointerdown", () => (document.title = own), { once: true });
  toast(`${title}. ${text}`);
  if (window.Notification?.permission !== "granted") return;
  const notification = new Notification(title, { body: text, tag: address });
  notification.onclick = () => window.open(address);
}

function pollLater(source) {
  clearTimeout(timers.get(source));
  timers.set(source, setTimeout(poll, 1000 * SECONDS[document.visibilityState], source));
}

async function poll(source) {
  const xhr = await send("POST", source.content);
  if ([SIGNED_OUT, ANOTHER_USER].includes(xhr.status)) {
    return document.addEventListener("signed-in", () => pollLater(source), { once: true });
  }
  if (xhr.status !== 200) return pollLater(source);
  const { ended, awaited } = JSON.parse(xhr.responseText);
  if (awaited) pollLater(source);
  ended.forEach(announce);
}

// Browsers allow a request for permission only in response to a click.
document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-watched=false]")) window.Notification?.requestPermission();
});
document.addEventListener("awaited", () => sources.forEach(pollLater));
if (sources[0]?.hasAttribute("data-awaited")) sources.forEach(poll);
