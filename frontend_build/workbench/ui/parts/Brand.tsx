import { strings } from "../i18n/index.ts";
import { Icon } from "./Icon.tsx";

export function Mark() {
  return (
    <i class="mark">
      <Icon name="wave" />
    </i>
  );
}

export function Brand() {
  return (
    <p class="brand grow">
      <Mark />
      <b>
        HWLAB <span>{strings.value.workbench}</span>
      </b>
    </p>
  );
}
