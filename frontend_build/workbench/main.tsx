import "./ui/styles/index.css";
import { render } from "preact";
import { createWorkbench } from "./state/workbench.ts";
import { App } from "./ui/App.tsx";
import { mirrorToPage } from "./ui/browser/page.ts";
import { browserPlatform } from "./ui/browser/platform.ts";

const workbench = createWorkbench(browserPlatform());
mirrorToPage(workbench);
document.getElementById("boot")?.remove();
render(<App workbench={workbench} />, document.getElementById("app") ?? document.body);
