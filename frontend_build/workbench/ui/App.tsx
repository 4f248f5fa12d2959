import type { Workbench } from "../state/workbench.ts";
import { Returning } from "./account/Returning.tsx";
import { SignIn } from "./account/SignIn.tsx";
import { askedReturn } from "./browser/location.ts";
import { UserStateContext, WorkbenchContext } from "./context.ts";
import { strings } from "./i18n/index.ts";
import { Icon } from "./parts/Icon.tsx";
import { Shell } from "./shell/Shell.tsx";

export function App({ workbench }: { workbench: Workbench }) {
  const login = workbench.login.state.value;
  const userState = workbench.userState.value;
  const t = strings.value;
  const address = askedReturn();
  return (
    <WorkbenchContext.Provider value={workbench}>
      {login.phase === "anonymous" ? (
        <SignIn why={login.why} oidc={login.oidc} />
      ) : login.phase === "authenticated" && address ? (
        <Returning address={address} />
      ) : login.phase === "authenticated" && userState ? (
        <UserStateContext.Provider key={login.actor.id} value={userState}>
          <Shell login={login} />
        </UserStateContext.Provider>
      ) : (
        <main class="splash">
          <Icon name="working" />
          <p role="status">{workbench.apiClient.isDown.value ? t.signIn.unavailable : t.signIn.checking}</p>
        </main>
      )}
    </WorkbenchContext.Provider>
  );
}
