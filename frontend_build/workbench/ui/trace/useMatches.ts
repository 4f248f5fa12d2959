import { useLayoutEffect, useRef } from "preact/hooks";
import { following } from "../conversation/Transcript.tsx";
import { scrollTo } from "./scroll.ts";

/**
 * Scrolls to the first match of each new search. `step` moves to the next or previous match. Attach `bar` to
 * the element that holds the search box.
 */
export function useMatches(query: string, filter: string, found: boolean, running: boolean) {
  const bar = useRef<HTMLElement>(null);

  function step(by: 1 | -1): void {
    const tools = bar.current;
    const view = tools?.closest(".transcript");
    if (!tools || !view) return;
    const marks = [...(tools.parentElement?.querySelectorAll("[data-match]") ?? [])];
    const current = marks.findIndex((mark) => mark.hasAttribute("data-current"));
    const earlier = tools.parentElement?.querySelector<HTMLElement>("button[data-unfolds]");
    if (earlier && current === 0 && by < 0) {
      // The match before this one is in a row that is not drawn yet.
      earlier.click();
      setTimeout(step, 0, by);
      return;
    }
    const next = marks.at((current + by) % marks.length);
    marks[current]?.removeAttribute("data-current");
    if (!next) return;
    following.value = false;
    next.setAttribute("data-current", "");
    scrollTo(next.closest("pre, .table-scroll"), next);
    scrollTo(view, next, Number.parseFloat(getComputedStyle(tools).top) + tools.offsetHeight);
  }

  useLayoutEffect(() => {
    // Scroll only while the search bar has the focus or the pointer, so not when the trace is first rendered.
    if (!bar.current?.matches(":focus-within, :hover")) return;
    following.value = running && !query;
    // With fewer rows, the whole trace may have left the view.
    bar.current.scrollIntoView({ block: "nearest" });
    step(1);
  }, [query, filter, query && found]);

  return { bar, step };
}
