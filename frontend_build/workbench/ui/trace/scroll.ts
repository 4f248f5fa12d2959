/**
 * Scrolls `box` to the start of `target`, unless that is already in view. `covered` is the height of a sticky
 * bar at the top of the box, in pixels. scrollIntoView is not used because it also scrolls every ancestor.
 */
export function scrollTo(box: Element | null, target: Element, covered = 0): void {
  const at = target.getClientRects()[0];
  if (!box || !at) return;
  const frame = box.getBoundingClientRect();
  const top = at.top - frame.top - covered;
  const left = at.left - frame.left;
  const spareHeight = box.clientHeight - covered - at.height;
  const spareWidth = box.clientWidth - at.width;
  // A target in the last three visible lines counts as out of view, because the user needs the lines after it
  // too.
  if (top < 0 || top > spareHeight - 3 * at.height) box.scrollTop += top - spareHeight / 3;
  if (left < 0 || left > spareWidth) box.scrollLeft += left - Math.max(0, spareWidth / 2);
}
