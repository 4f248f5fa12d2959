/**
 * Starts the page, or the worker that fetches its traces. Both run this one bundle: the browser has it cached,
 * so a page can still start its worker after a deployment has removed the file. No module may therefore need
 * the DOM when it is imported.
 */

// These two come first so that they do not split the page's own code, which then gzips 0.9 KiB smaller.
import "marked";
import "./ui/i18n/index.ts";
import "./ui/styles/index.css";
import { render } from "preact";
import { sendWith } from "./api/http.ts";
import { serveTraces, withTraceWorker } from "./api/traceWorker.ts";
import { createWorkbench } from "./state/workbench.ts";
import { App } from "./ui/App.tsx";
import { mirrorToPage } from "./ui/browser/page.ts";
import { browserPlatform } from "./ui/browser/platform.ts";

const send = sendWith((path, init) => fetch(path, init));

if (globalThis.document) {
  const startWorker = () => new Worker(import.meta.url, { type: "module" });
  const workbench = createWorkbench(browserPlatform(withTraceWorker(send, startWorker)));
  mirrorToPage(workbench);
  document.getElementById("boot")?.remove();
  render(<App workbench={workbench} />, document.getElementById("app") ?? document.body);
} else {
  const serve = serveTraces(send);
  // The page gets an `error` event for a reported error, but not for a rejected promise.
  addEventListener("message", (message) => serve(message).catch(reportError));
}
