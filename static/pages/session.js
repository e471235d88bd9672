// Stops a page whose user is no longer signed in. A page belongs to the user for whom it was
// rendered, but the session, which all tabs share, may end or pass to someone else meanwhile.

import { dialog, element, setBanner } from "./notices.js";

export const SIGNED_OUT = 401;
export const ANOTHER_USER = 412;

const pageUser = document.querySelector("meta[name=page-user]");
let refusal = null;

// With this header, the server answers only if the session is that user's.
export const pageUserHeader = pageUser ? { "Page-User": pageUser.content } : {};

export const isAnotherUsersSession = () => refusal === ANOTHER_USER;
export const isSignedOut = () => refusal === SIGNED_OUT;

// Returns a link to the terms if they are why the request was refused. They open in another tab, so
// that this one keeps what is typed in it.
export function linkToTerms(xhr) {
  const href = xhr.getResponseHeader("Terms-Address");
  return href && element("a", { href, target: "_blank", className: "button small" }, "Read the terms");
}

function showAnotherUserBanner() {
  const reload = element("button", { className: "button small", onclick: () => location.reload() }, "Reload");
  const text = `Another user has signed in since ${pageUser.dataset.name} opened this page, so it has stopped.`;
  setBanner(pageUser, text, { button: reload });
}

// Is called with every response, and dispatches "signed-in" when the page's user has
// signed in again.
export function noteResponse(xhr) {
  const { status } = xhr;
  if (status === ANOTHER_USER) {
    refusal = status;
    dialog.close(); // An open dialog would cover the banner.
    showAnotherUserBanner();
  } else if (status === SIGNED_OUT) {
    refusal = status;
    const button = linkToTerms(xhr);
    if (pageUser) setBanner(pageUser, button ? xhr.responseText : "", { button });
  } else if (refusal && status >= 200 && status < 400) {
    refusal = null;
    setBanner(pageUser, "");
    document.dispatchEvent(new Event("signed-in"));
  }
}

// A browser may cache a whole page for its Back button despite the headers, even after a sign-out.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || !pageUser) return;
  document.body.replaceChildren();
  location.reload();
});

// Reloading must not send a refused password, or a provider's used response, a second time.
const refusedForm = document.querySelector("form[data-refused]");
if (refusedForm) history.replaceState(null, "", refusedForm.action);
