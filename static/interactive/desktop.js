// Shows a session's desktop with noVNC, and connects again whenever the connection is lost.

import RFB from "../vendor/novnc/core/rfb.js";

const RETRY_SECONDS = 2;
const status = document.querySelector("#status");
const clipboard = document.querySelector("#clipboard");
const share = document.querySelector("#share");
let desktop;

function connect() {
  const address = new URL("vnc", location.href).href.replace("http", "ws");
  desktop = new RFB(document.querySelector("#screen"), address);
  desktop.resizeSession = true;
  desktop.background = "var(--page)";
  desktop.addEventListener("connect", () => {
    status.textContent = "";
    desktop.focus();
  });
  desktop.addEventListener("desktopname", ({ detail }) => {
    document.title = document.querySelector("h1").textContent = `Desktop on ${detail.name}`;
  });
  desktop.addEventListener("clipboard", ({ detail }) => {
    clipboard.value = detail.text;
    if (share.checked) navigator.clipboard.writeText(detail.text).catch(() => {});
  });
  desktop.addEventListener("disconnect", () => {
    status.textContent = "Reconnecting…";
    setTimeout(reconnect, 1000 * RETRY_SECONDS);
  });
}

async function reconnect() {
  const response = await fetch(location.href, { cache: "no-store" }).catch(() => null);
  // The portal explains a session or a sign-in that has ended.
  if (response && response.status >= 400 && response.status < 500) location.reload();
  else connect();
}

// A browser tells a page nothing of what is copied elsewhere, so this looks on each return.
async function takeOwnClipboard() {
  const text = share.checked && (await navigator.clipboard.readText().catch(() => ""));
  if (text && text !== clipboard.value) desktop.clipboardPasteFrom((clipboard.value = text));
}

addEventListener("focus", takeOwnClipboard);
share.addEventListener("change", takeOwnClipboard);
clipboard.addEventListener("input", () => desktop.clipboardPasteFrom(clipboard.value));
document.querySelector("#clipboard-menu").addEventListener("toggle", ({ target }) => {
  (target.open ? clipboard : desktop).focus();
});
document.querySelector("#full-screen").addEventListener("click", () => {
  document.querySelector("#screen").requestFullscreen();
  desktop.focus();
});
connect();
