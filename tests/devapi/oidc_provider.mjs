// A real OpenID provider on loopback. Its sign-in page takes any name, and no page loads anything from elsewhere.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const packages = createRequire(new URL("../../frontend_build/package.json", import.meta.url));
const { default: Provider } = await import(pathToFileURL(packages.resolve("oidc-provider")));

const PAGE = `<!doctype html><html lang="en"><title>Sign in</title><link rel="icon" href="data:,">
<form method="post"><label>Name <input name="login" autofocus></label>
<button name="allow">Sign in</button> <button name="deny">Cancel</button></form></html>`;

const signOutPage = (
  form,
) => `<!doctype html><html lang="en"><title>Sign out</title><link rel="icon" href="data:,">
${form}<button form="op.logoutForm" name="logout" value="yes">Sign out</button>
<button form="op.logoutForm" id="stay">Stay signed in</button></html>`;

const RESOURCE = "urn:account";
const realmAccess = (name) => ({
  roles: ["offline_access", ...(name.startsWith("admin-") ? ["admin"] : [])],
});
const newKey = (use, alg) => ({
  ...generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }),
  use,
  alg,
});

const { client, endsSessions, rolesIn } = JSON.parse(process.argv[2]);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [client],
  pkce: { required: () => true },
  cookies: { keys: [randomUUID()] },
  // Keycloak also publishes an encryption key, which must not be used to verify tokens.
  jwks: { keys: [newKey("enc", "RSA-OAEP"), newKey("sig", "RS256")] },
  features: {
    devInteractions: { enabled: false },
    encryption: { enabled: true },
    // Keycloak's access token is a JWT whose audience is not the client.
    resourceIndicators: {
      enabled: rolesIn === "access_token",
      defaultResource: () => RESOURCE,
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({ audience: "account", scope: "profile", accessTokenFormat: "jwt" }),
    },
    rpInitiatedLogout: {
      enabled: endsSessions,
      logoutSource: (context, form) => {
        context.body = signOutPage(form);
      },
      postLogoutSuccessSource: (context) => {
        context.body = "Signed out at the provider";
      },
    },
  },
  ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  // As Keycloak does, put the profile in the ID token.
  conformIdTokenClaims: false,
  claims: { openid: ["sub"], profile: ["preferred_username", "realm_access"] },
  extraTokenClaims: (_, token) => ({ azp: token.clientId, realm_access: realmAccess(token.accountId) }),
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({
      sub: name,
      preferred_username: name,
      ...(rolesIn === "id_token" && { realm_access: realmAccess(name) }),
    }),
  }),
  renderError: (context, error) => {
    context.body = error;
  },
});

async function interact(request, response) {
  if (request.method !== "POST") return response.writeHead(200, { "Content-Type": "text/html" }).end(PAGE);
  const form = new URLSearchParams(await text(request));
  if (form.has("deny")) return provider.interactionFinished(request, response, { error: "access_denied" });
  const accountId = form.get("login");
  const grant = new provider.Grant({ accountId, clientId: client.client_id });
  grant.addOIDCScope("openid profile");
  grant.addResourceScope(RESOURCE, "profile");
  const consent = { grantId: await grant.save() };
  return provider.interactionFinished(request, response, { login: { accountId }, consent });
}

const protocol = provider.callback();
server.on("request", (request, response) => {
  if (!request.url.startsWith("/interaction/")) return protocol(request, response);
  return interact(request, response).catch((error) => response.writeHead(400).end(String(error)));
});

// Exit when stdin closes, which happens when the test's process ends for any reason.
process.stdin.on("end", () => process.exit()).resume();
console.log(`issuer ${issuer}`);
