// Adds the portal's headers to every request of a page, and shows the user when one fails.

import { refreshAll } from "./live.js";
import { dialog, focusBanner, setBanner, toast } from "./notices.js";
import { ANOTHER_USER, SIGNED_OUT, linkToTerms, noteResponse, pageUserHeader } from "./session.js";

const portalName = document.querySelector("meta[name=application-name]").content;

// The CSRF token is read for each request, because signing in again in another tab changes it, and
// this page may still hold unsaved text.
export function headers() {
  const name = document.querySelector("meta[name=csrf-cookie]").content;
  const cookie = document.cookie.split("; ").find((each) => each.startsWith(`${name}=`));
  const token = cookie?.slice(name.length + 1) ?? "";
  return { "HX-Request": "true", "X-CSRFToken": token, ...pageUserHeader };
}

export function explain(xhr) {
  if (xhr.status === SIGNED_OUT && !linkToTerms(xhr)) {
    return "Your sign-in has expired. Sign in again in another tab, and this page will carry on.";
  }
  if (xhr.getResponseHeader("Content-Type")?.startsWith("text/plain")) return xhr.responseText;
  if ([0, 502, 503, 504].includes(xhr.status)) {
    return `${portalName} does not answer. Jobs that are queued or running go on.`;
  }
  return `${portalName} could not do that (error ${xhr.status}).`;
}

// Sends what htmx cannot: a raw body, with progress reports. Resolves to the finished request.
export function send(method, address, body, { onProgress, signal } = {}) {
  const xhr = new XMLHttpRequest();
  xhr.open(method, address);
  for (const [name, value] of Object.entries(headers())) xhr.setRequestHeader(name, value);
  xhr.setRequestHeader("Content-Type", "application/octet-stream");
  xhr.upload.onprogress = onProgress ?? null;
  const abort = () => xhr.abort();
  signal?.addEventListener("abort", abort);
  return new Promise((resolve) => {
    xhr.onloadend = () => {
      signal?.removeEventListener("abort", abort);
      noteResponse(xhr);
      resolve(xhr);
    };
    xhr.send(body);
  });
}

// Resolves to this page as the server would send it now, or to null if it cannot be fetched.
export async function readPageAgain() {
  const answer = await fetch(location.href, { headers: pageUserHeader }).catch(() => null);
  if (answer?.status === ANOTHER_USER) noteResponse(answer);
  return answer?.ok ? new DOMParser().parseFromString(await answer.text(), "text/html") : null;
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  Object.assign(detail.headers, headers());
});

// A page stays usable while the one that it was redirected to loads, and a second click would repeat
// the action. The user can cancel the loading, so the button is not ignored for ever.
const LEAVING_SECONDS = 15;
let leaving = null;
document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  if (xhr.getResponseHeader("HX-Redirect")) leaving = { elt, until: performance.now() + LEAVING_SECONDS * 1000 };
});
document.addEventListener("htmx:beforeRequest", (event) => {
  if (event.detail.elt === leaving?.elt && performance.now() < leaving.until) event.preventDefault();
});
addEventListener("pageshow", () => (leaving = null));

function showFailure({ detail: { elt, target, xhr } }) {
  if (elt.matches("[data-quiet]")) return;
  const message = explain(xhr);
  const slot = dialog.open && dialog.contains(elt) && dialog.querySelector("[data-problem]");
  if (xhr.status === ANOTHER_USER) {
    if (!elt.matches("[data-live]")) focusBanner();
  } else if (elt.matches("[data-live]")) {
    setBanner(elt, xhr.status ? message : `${message} This page keeps trying.`);
  } else if (slot) {
    Object.assign(slot, { textContent: message, hidden: false });
    slot.append(linkToTerms(xhr) ?? "");
  } else {
    if (target === dialog) dialog.close();
    toast(message, { isProblem: true });
  }
}
for (const failure of ["htmx:responseError", "htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(failure, showFailure);
}

document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  noteResponse(xhr);
  if (xhr.status < 400) setBanner(elt, "");
});

// The server sends this event when it has made a change and the user stays on the page.
document.addEventListener("done", ({ detail: { value } }) => {
  dialog.close();
  if (value) toast(value);
  refreshAll();
});
