// Scrolls a terminal with a finger, which xterm.js does not do by itself.

export function scrollByTouch(surface, xterm) {
  let lastY = 0;
  surface.addEventListener("touchstart", ({ touches }) => (lastY = touches[0].clientY), { passive: true });
  surface.addEventListener("touchmove", (event) => {
    if (event.touches.length !== 1) return;
    event.preventDefault();
    const { clientX, clientY } = event.touches[0];
    const lineHeight = surface.clientHeight / xterm.rows;
    const lines = Math.trunc((lastY - clientY) / lineHeight);
    lastY -= lines * lineHeight;
    if (xterm.buffer.active.type === "normal") return xterm.scrollLines(lines);
    // A full-screen program has no scrollback, and scrolls by itself as it does for a wheel.
    const wheel = { clientX, clientY, deltaY: Math.sign(lines), deltaMode: WheelEvent.DOM_DELTA_LINE };
    for (let count = Math.abs(lines); count > 0; count--) {
      xterm.element.dispatchEvent(new WheelEvent("wheel", wheel));
    }
  });
}
