// Builds the addresses of the portal's WebSockets.

const pageUser = document.querySelector("meta[name=page-user]");

// With page-user, the server accepts the socket only if the session is still that of this page.
export function socketAddress(path, parameters = {}) {
  const address = new URL(path, location.href);
  address.protocol = location.protocol === "https:" ? "wss:" : "ws:";
  for (const [name, value] of Object.entries(parameters)) address.searchParams.set(name, value);
  if (pageUser) address.searchParams.set("page-user", pageUser.content);
  return address.href;
}
