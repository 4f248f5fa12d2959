import type { Workbench } from "../state/workbench.ts";
import { SignIn } from "./account/SignIn.tsx";
import { DeskContext, WorkbenchContext } from "./context.ts";
import { Icon } from "./parts/Icon.tsx";
import { Shell } from "./shell/Shell.tsx";
import { words } from "./words/index.ts";

export function App({ workbench }: { workbench: Workbench }) {
  const login = workbench.login.state.value;
  const desk = workbench.desk.value;
  const t = words.value;
  return (
    <WorkbenchContext.Provider value={workbench}>
      {login.phase === "anonymous" ? (
        <SignIn why={login.why} oidc={login.oidc} />
      ) : login.phase === "authenticated" && desk ? (
        <DeskContext.Provider key={login.actor.id} value={desk}>
          <Shell login={login} />
        </DeskContext.Provider>
      ) : (
        <main class="splash">
          <Icon name="working" />
          <p role="status">{workbench.link.broken.value ? t.signIn.unavailable : t.signIn.checking}</p>
        </main>
      )}
    </WorkbenchContext.Provider>
  );
}
