/** Copying to the clipboard, and downloading a file. */

/** Uses execCommand, which works on every origin. A plain-HTTP origin has no navigator.clipboard. */
export function copyText(text: string): boolean {
  let copied = false;
  const supply = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    copied = true;
  };
  // Safari runs the command only while something is selected.
  const selection = getSelection();
  if (selection?.isCollapsed) selection.selectAllChildren(document.activeElement ?? document.body);
  document.addEventListener("copy", supply);
  document.execCommand("copy");
  document.removeEventListener("copy", supply);
  selection?.removeAllRanges();
  return copied;
}

export function downloadJson(name: string, value: unknown): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(value, null, 2)], { type: "application/json" }));
  link.download = `${name}.json`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
