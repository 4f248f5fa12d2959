import { h } from "preact";
import type { User } from "../../api/shapes.ts";
import type { SignedIn } from "../../state/login.ts";
import { PANELS, type Panel } from "../../state/pageUrl.ts";
import { setPanel } from "../browser/location.ts";
import { useUserState, useWorkbench } from "../context.ts";
import { lookUp, roleLabel, strings } from "../i18n/index.ts";
import { dateTime } from "../i18n/times.ts";
import { Button } from "../parts/Button.tsx";
import { Dialog } from "../parts/Dialog.tsx";
import { FailureNotice } from "../parts/Notice.tsx";
import { useAction } from "../parts/useAction.ts";
import { useFetchOnce } from "../parts/useFetchOnce.ts";
import { Help } from "./Help.tsx";
import { Keys } from "./Keys.tsx";
import { Settings } from "./Settings.tsx";

const ICONS = { account: "user", keys: "key", settings: "settings", users: "globe", help: "help" } as const;
const VIEWS = { account: Account, keys: Keys, settings: Settings, users: Users, help: Help };

export function AccountDialog({ panel, login }: { panel: Panel; login: SignedIn }) {
  const t = strings.value;
  // The capabilities from cloud-api decide whether the Users tab is offered. The role's name does not.
  const offered = PANELS.filter((name) => name !== "users" || login.capabilities.includes("admin.users"));
  const View = VIEWS[panel];
  return (
    <Dialog title={t.panels[panel]} look="account" onClose={() => setPanel(null)}>
      <div class="tabs">
        {offered.map((name) => (
          <Button
            key={name}
            look="quiet"
            icon={ICONS[name]}
            aria-pressed={name === panel}
            data-focus={name === panel}
            onClick={() => setPanel(name)}
          >
            {t.panels[name]}
          </Button>
        ))}
      </div>
      {h("div", { key: panel, class: "tab-body stack", tabIndex: 0 }, <View login={login} />)}
    </Dialog>
  );
}

function Account({ login: { actor, expiresAt } }: { login: SignedIn }) {
  const { login } = useWorkbench();
  const { workspace } = useUserState();
  const { busy, failure, run } = useAction();
  const t = strings.value.account;
  return (
    <>
      <dl class="facts roomy">
        <dt>{t.name}</dt>
        <dd>{actor.name}</dd>
        <dt>{strings.value.signIn.username}</dt>
        <dd>{actor.username}</dd>
        <dt>{t.role}</dt>
        <dd>{roleLabel(actor.role)}</dd>
        <dt>{t.expires}</dt>
        <dd>{expiresAt === null ? "—" : dateTime(expiresAt)}</dd>
        <dt>{t.workspace}</dt>
        <dd>
          <code>{workspace.current.value?.id}</code>
        </dd>
      </dl>
      {failure.value && <FailureNotice failure={failure.value} heading={t.signOutUnconfirmed} urgent />}
      <div>
        <Button icon="signOut" aria-busy={busy.value} onClick={() => run(login.signOut)}>
          {t.signOut}
        </Button>
      </div>
    </>
  );
}

function Users() {
  const users = useFetchOnce(useWorkbench().apiClient.cloud.users);
  const t = strings.value;
  if (!users) return <p class="faint">{t.loading}</p>;
  if (!users.ok) return <FailureNotice failure={users.failure} />;
  return (
    <table>
      <thead>
        <tr>
          <th>{t.signIn.username}</th>
          <th>{t.account.role}</th>
          <th class="right">{t.sessions.title}</th>
          <th class="right">{t.account.runningTurns}</th>
        </tr>
      </thead>
      <tbody>
        {users.value.map((user) => (
          <tr key={user.id}>
            <td>
              {user.username}
              <p class="faint verbatim">{describeUser(user, users.value)}</p>
            </td>
            <td>{roleLabel(user.role)}</td>
            <td class="right">{user.sessions}</td>
            <td class="right">{user.running}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Describes how a user signs in. Adds the id if another user has the same name and issuer. */
function describeUser({ id, username, signInMethod, issuer }: User, all: readonly User[]): string {
  const method = signInMethod && (lookUp(strings.value.account.methods, signInMethod) ?? signInMethod);
  const ambiguous = all.some(
    (other) => other.id !== id && other.username === username && other.issuer === issuer,
  );
  return [method, issuer, ambiguous && id].filter(Boolean).join(" · ");
}
