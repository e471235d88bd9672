// A provider with one client. Whoever types NAME is given the address NAME@example.edu.

import { createRequire } from "node:module";

const [tools, port, redirectAddress, secret] = process.argv.slice(2);
const library = createRequire(`${tools}/`).resolve("oidc-provider");
const { default: Provider } = await import(library);

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "jobdeck", client_secret: secret, redirect_uris: [redirectAddress] }],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  findAccount: (context, id) => ({
    accountId: id,
    claims: () => ({
      sub: id,
      email: id.includes("@") ? id : `${id}@example.edu`,
      email_verified: id === "deckpoll" ? undefined : id !== "ben",
    }),
  }),
}).listen(Number(port), "127.0.0.1");
