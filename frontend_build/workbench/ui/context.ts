import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { UserState } from "../state/userState.ts";
import type { Workbench } from "../state/workbench.ts";
import { drawer, fits, type PaneName } from "./browser/layout.ts";

export const WorkbenchContext = createContext<Workbench | null>(null);
export const UserStateContext = createContext<UserState | null>(null);

function provided<T>(value: T | null): T {
  if (value === null) throw new Error("This view is outside its provider.");
  return value;
}

export const useWorkbench = () => provided(useContext(WorkbenchContext));
export const useUserState = () => provided(useContext(UserStateContext));

export function usePane(name: PaneName) {
  const { preferences } = useWorkbench();
  const docked = fits[name].value;
  return {
    docked,
    open: docked ? preferences.current.value[`${name}Pane`] : drawer.value === name,
    setOpen(open: boolean): void {
      if (fits[name].peek()) preferences.change({ [`${name}Pane`]: open });
      else drawer.value = open ? name : null;
    },
  };
}
