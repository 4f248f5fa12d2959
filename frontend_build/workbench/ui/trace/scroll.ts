/**
 * Scrolls `box` to the start of `target`, unless that is in view already. A bar may cover the top `covered`
 * pixels of the box. Not scrollIntoView, which moves every box around it too.
 */
export function scrollTo(box: Element | null, target: Element, covered = 0): void {
  const at = target.getClientRects()[0];
  if (!box || !at) return;
  const frame = box.getBoundingClientRect();
  const top = at.top - frame.top - covered;
  const left = at.left - frame.left;
  const spareHeight = box.clientHeight - covered - at.height;
  const spareWidth = box.clientWidth - at.width;
  // The last three lines do not count: what follows a line is read with it.
  if (top < 0 || top > spareHeight - 3 * at.height) box.scrollTop += top - spareHeight / 3;
  if (left < 0 || left > spareWidth) box.scrollLeft += left - Math.max(0, spareWidth / 2);
}
