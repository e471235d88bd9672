// Notifies the user when a job that they are watching has ended. Unlike the rest of the page, this
// polls even while the tab is hidden, but only for as long as there is such a job.

import { toast } from "../pages/notices.js";
import { send } from "../pages/requests.js";
import { ANOTHER_USER, SIGNED_OUT } from "../pages/session.js";

const SECONDS = { visible: 3, hidden: 15 };
const meta = document.querySelector("meta[name=notifications]");
let timer;

function announce({ title, text, address, mark }) {
  const own = (document.documentElement.dataset.title ??= document.title);
  document.title = `${mark} ${title}`;
  addEventListener("pointerdown", () => (document.title = own), { once: true });
  toast(`${title}. ${text}`);
  if (window.Notification?.permission !== "granted") return;
  const notification = new Notification(title, { body: text, tag: address });
  notification.onclick = () => window.open(address);
}

function pollLater() {
  clearTimeout(timer);
  timer = setTimeout(poll, 1000 * SECONDS[document.visibilityState]);
}

async function poll() {
  const xhr = await send("POST", meta.content);
  if ([SIGNED_OUT, ANOTHER_USER].includes(xhr.status)) {
    return document.addEventListener("signed-in", pollLater, { once: true });
  }
  if (xhr.status !== 200) return pollLater();
  const { ended, awaited } = JSON.parse(xhr.responseText);
  if (awaited) pollLater();
  ended.forEach(announce);
}

// Browsers allow a request for permission only in response to a click.
document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-watched=false]")) window.Notification?.requestPermission();
});
document.addEventListener("awaited", pollLater);
if (meta?.hasAttribute("data-awaited")) poll();
