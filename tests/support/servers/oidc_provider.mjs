// A provider with one client. Whoever types NAME is given the address NAME@example.edu, and
// NAME#2 is another person with that address. A test changes its mind through the file of rules.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [tools, port, redirectAddress, secret, rulesFile] = process.argv.slice(2);
const library = createRequire(`${tools}/`).resolve("oidc-provider");
const { default: Provider } = await import(library);

const rules = () => JSON.parse(readFileSync(rulesFile));

function findAccount(context, id) {
  if (rules().disabled?.includes(id)) return undefined;
  const name = rules().renamed?.[id] ?? id.split("#")[0];
  const email = name.includes("@") ? name : `${name}@example.edu`;
  const email_verified = id === "deckpoll" ? undefined : id !== "ben";
  return { accountId: id, claims: () => ({ sub: id, email, email_verified }) };
}

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "jobdeck",
      client_secret: secret,
      redirect_uris: [redirectAddress],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  rotateRefreshToken: true,
  findAccount,
});

provider.use(async (context, next) => {
  if (rules().is_down) {
    context.status = 503;
    return;
  }
  await next();
  if (context.body?.refresh_token) context.body.refresh_expires_in = rules().refresh_seconds;
});

provider.listen(Number(port), "127.0.0.1");
