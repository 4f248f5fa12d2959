import { signal } from "@preact/signals";
import { type ComponentChildren, h } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";

/** True while the transcript scrolls automatically to show new content. */
export const following = signal(true);

const NEAR_END_PX = 24;

/**
 * A column that scrolls automatically to its end, until the user scrolls up. The distance to the end cannot
 * be used to detect that, since one tall new row also makes it large.
 */
export function Transcript({ fromEnd = true, children }: { fromEnd?: boolean; children: ComponentChildren }) {
  const frame = useRef<HTMLElement>(null);
  const lastTop = useRef(0);
  const place = useRef<{ item: Element; top: number } | null>(null);

  /**
   * Keeps `item` at its screen position while content above it grows. Turns off the browser's scroll
   * anchoring, which would interfere.
   */
  function keepPlace(item?: Element | null): void {
    place.current = item ? { item, top: item.getBoundingClientRect().top } : null;
    if (!frame.current) return;
    frame.current.style.overflowAnchor = item ? "none" : "";
    if (item) lastTop.current = frame.current.scrollTop;
  }

  function track(): void {
    if (!frame.current) return;
    const { scrollTop, scrollHeight, clientHeight } = frame.current;
    const gap = scrollHeight - scrollTop - clientHeight;
    if (scrollTop !== lastTop.current) keepPlace(null);
    const wentUp = scrollTop < lastTop.current;
    if (wentUp && gap > 2) following.value = false;
    else if (scrollTop > lastTop.current && gap <= NEAR_END_PX) following.value = true;
    lastTop.current = scrollTop;
  }

  useLayoutEffect(() => {
    const element = frame.current;
    if (!element?.firstElementChild) return;
    function adjustScroll(): void {
      if (!element) return;
      if (element.scrollHeight <= element.clientHeight && fromEnd) following.value = true;
      const kept = place.current;
      if (following.peek()) {
        keepPlace(null);
        element.scrollTop = element.scrollHeight;
      } else if (kept?.item.isConnected)
        element.scrollTop += kept.item.getBoundingClientRect().top - kept.top;
      else return;
      lastTop.current = element.scrollTop;
    }
    following.value = fromEnd;
    const observer = new ResizeObserver(adjustScroll);
    observer.observe(element);
    observer.observe(element.firstElementChild);
    const stop = following.subscribe(adjustScroll);
    return () => {
      observer.disconnect();
      stop();
    };
  }, [fromEnd]);

  /**
   * Stops automatic scrolling when the user unfolds something, so that it stays under the pointer. A button
   * with `data-unfolds` is a "Show earlier" button, which inserts items at the top of the items or list after
   * it.
   */
  function keepUnfoldedInPlace({ target }: Event): void {
    if (!(target instanceof Element)) return;
    if (target.closest('[aria-expanded="false"], [data-unfolds]')) following.value = false;
    const next = target.closest("button[data-unfolds]")?.nextElementSibling;
    keepPlace(next?.matches("ol") ? next.firstElementChild : next);
  }

  const label = strings.value.conversation;
  return (
    <div class="transcript-frame">
      {h(
        "section",
        {
          ref: frame,
          class: "transcript",
          tabIndex: 0,
          "aria-label": label,
          onScroll: track,
          onClickCapture: keepUnfoldedInPlace,
        },
        <div class="turns">{children}</div>,
      )}
      {fromEnd && <Jump />}
    </div>
  );
}

function Jump() {
  if (following.value) return null;
  return (
    <Button look="small jump" icon="down" onClick={() => (following.value = true)}>
      {strings.value.jumpToLatest}
    </Button>
  );
}
