import type { Build } from "../../api/shapes.ts";
import type { Health } from "../../state/apiClient.ts";
import { prefersDark } from "../browser/layout.ts";
import { setPanel } from "../browser/location.ts";
import { useWorkbench } from "../context.ts";
import { language, strings } from "../i18n/index.ts";
import { Button, IconButton } from "../parts/Button.tsx";

const TONES = { checking: "plain", up: "good", down: "bad" } as const;

export function StatusBar({ inert = false, signedIn = false }) {
  const { apiClient, preferences } = useWorkbench();
  const t = strings.value;
  const { theme } = preferences.current.value;
  const dark = theme === "auto" ? prefersDark.value : theme === "dark";
  const english = language.value === "en";
  const [edge, backend, latency] = [apiClient.edge.value, apiClient.backend.value, apiClient.latencyMs.value];
  const describe = (build: Build | null) =>
    [build?.version, build?.builtIn ? t.network.builtIn : build?.environment].filter(Boolean).join(" · ");
  return (
    <footer class="statusbar" inert={inert}>
      <ul class="hops plain-list" aria-label={t.network.title}>
        <Hop
          id="connection"
          health={edge}
          name={t.network.connection[edge]}
          detail={latency ? `${latency} ms` : ""}
        />
        <Hop id="edge" health={edge} name={t.network.edge} detail={describe(apiClient.edgeBuild.value)} />
        <Hop
          id="cloud-api"
          health={backend}
          name="cloud-api"
          detail={describe(apiClient.backendBuild.value)}
        />
      </ul>
      <Button
        look="quiet small"
        lang={english ? "zh-CN" : "en"}
        onClick={() => preferences.change({ language: english ? "zh" : "en" })}
      >
        {english ? "中文" : "English"}
      </Button>
      <IconButton
        look="small"
        icon={dark ? "sun" : "moon"}
        label={dark ? t.settings.toLight : t.settings.toDark}
        onClick={() => preferences.change({ theme: dark ? "light" : "dark" })}
      />
      {signedIn && (
        <IconButton look="small" icon="help" label={t.panels.help} onClick={() => setPanel("help")} />
      )}
    </footer>
  );
}

function Hop({ id, health, name, detail }: { id: string; health: Health; name: string; detail: string }) {
  const state = id === "connection" ? "" : strings.value.network.health[health];
  return (
    <li class="hop" data-hop={id} data-health={health} data-tone={TONES[health]}>
      <span class="dot" />
      {name}
      {state && <span class={health === "up" ? "unseen" : "wide-only"}>{state}</span>}
      {health === "up" && <span class="wide-only">{detail}</span>}
    </li>
  );
}
