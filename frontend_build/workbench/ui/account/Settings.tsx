import { WINDOW_SECONDS } from "../../state/preferences.ts";
import { useWorkbench } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { Segments } from "../parts/Fields.tsx";

export function Settings() {
  const { preferences } = useWorkbench();
  const current = preferences.current.value;
  const t = strings.value.settings;

  function setWindow({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    if (input.reportValidity()) preferences.change({ codeAgentTimeoutMs: input.valueAsNumber * 1000 });
  }

  return (
    <>
      <div class="setting">
        <b>{t.language}</b>
        <Segments
          label={t.language}
          options={{ auto: t.auto, en: "English", zh: "中文" }}
          value={current.language}
          onChange={(language) => preferences.change({ language })}
        />
      </div>
      <div class="setting">
        <b>{t.theme}</b>
        <Segments
          label={t.theme}
          options={{ auto: t.auto, light: t.light, dark: t.dark }}
          value={current.theme}
          onChange={(theme) => preferences.change({ theme })}
        />
      </div>
      <div class="setting">
        <div>
          <b>
            <label for="inactivity-window">{t.window}</label>
          </b>
          <p class="faint">{t.windowHint}</p>
        </div>
        <span class="cluster">
          <input
            id="inactivity-window"
            class="input"
            type="number"
            required
            {...WINDOW_SECONDS}
            defaultValue={current.codeAgentTimeoutMs / 1000}
            onChange={setWindow}
          />
          {t.seconds}
        </span>
      </div>
    </>
  );
}
