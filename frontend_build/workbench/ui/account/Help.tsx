import { Fragment } from "preact";
import { sendCommand, setupCommand, traceCommand } from "../../state/commands.ts";
import { pageUrl } from "../browser/location.ts";
import { useUserState, useWorkbench } from "../context.ts";
import { lookUp, roleLabel, strings } from "../i18n/index.ts";
import { Badge } from "../parts/Badge.tsx";
import { CodeBlock } from "../parts/CodeBlock.tsx";
import { FailureNotice } from "../parts/Notice.tsx";
import { useFetchOnce } from "../parts/useFetchOnce.ts";

export function Help() {
  const t = strings.value.help;
  return (
    <>
      <section class="stack">
        <h3>{t.reproduce}</h3>
        <Commands />
      </section>
      <section class="stack">
        <h3>{t.keyboard}</h3>
        <dl class="facts">
          {Object.entries(t.shortcuts).map(([keys, meaning]) => (
            <Fragment key={keys}>
              <dt>
                <kbd>{keys}</kbd>
              </dt>
              <dd>{meaning}</dd>
            </Fragment>
          ))}
        </dl>
      </section>
      <section class="stack">
        <h3>{t.routes}</h3>
        <p class="faint">{t.routesHint}</p>
        <Routes />
      </section>
    </>
  );
}

function Commands() {
  const { lastTurn, policy } = useUserState();
  const t = strings.value.help;
  const shared = pageUrl.value.trace;
  const traceId = shared ?? lastTurn.value?.traceId;
  const sessionId = shared ? null : policy.value.sessionId;
  const prompt = lastTurn.value?.prompt?.text;
  const steps = [
    [t.setup, setupCommand(location.origin)],
    [t.readTrace, traceId && traceCommand(traceId)],
    [prompt ? t.sendAgain : t.send, sessionId && sendCommand(sessionId, prompt ?? "TEXT")],
  ] as const;
  return (
    <>
      {steps.map(
        ([purpose, command]) =>
          command && (
            <Fragment key={purpose}>
              <p class="faint">{purpose}</p>
              <CodeBlock code={command} language="sh" />
            </Fragment>
          ),
      )}
    </>
  );
}

function Routes() {
  const routes = useFetchOnce(useWorkbench().apiClient.cloud.routes);
  const t = strings.value.help;
  if (!routes) return <p class="faint">{strings.value.loading}</p>;
  if (!routes.ok) return <FailureNotice failure={routes.failure} />;
  return (
    <ul class="plain-list routes">
      {routes.value.map(({ id, methods, path, access, roles, description }) => (
        <li key={id}>
          <code class="faint">{methods.join(" ") || "*"}</code>
          <code title={description}>{path}</code>
          <Badge tone={access === "deny" ? "bad" : access === "public" ? "warn" : "plain"}>
            {roles.map(roleLabel).join(", ") || (lookUp(t.access, access) ?? access)}
          </Badge>
        </li>
      ))}
    </ul>
  );
}
