// A scrolling list in which only the rows in sight exist, so that its length does not matter.

const LINE_HEIGHT = 20;

class List {
  /** `rowOf(position)` makes a row. `covered` pixels at the top lie under a heading. */
  constructor(pane, rowOf, covered = 0) {
    Object.assign(this, { pane, rowOf, covered, rows: pane.querySelector(".rows"), length: 0 });
    on(pane, "scroll", () => { this.draw(); rememberView(); });
    new ResizeObserver(() => this.draw()).observe(pane);
  }

  get rowsInSight() { return Math.max(Math.floor((this.pane.clientHeight - this.covered) / LINE_HEIGHT), 1); }
  get top() { return Math.floor(this.pane.scrollTop / LINE_HEIGHT); }
  set top(position) { this.pane.scrollTop = position * LINE_HEIGHT; }

  /** Widths are in characters. The one column that `grows` takes what is left, and none is ever squeezed. */
  setColumns(columns) {
    this.pane.style.setProperty("--columns", columns.map(({ width, grows }) => (grows ? `minmax(${width}ch, 1fr)` : `${width}ch`)).join(" "));
    this.pane.style.setProperty("--least-width", `${columns.reduce((sum, { width }) => sum + width + 1, 2)}ch`);
  }

  setLength(length) {
    this.length = length;
    this.rows.style.height = `${length * LINE_HEIGHT}px`;
    this.top = 0;
    this.draw();
  }

  draw() {
    const { top, pane } = this, count = clamp(this.length - top, 0, this.rowsInSight + 2);
    pane.removeAttribute("aria-activedescendant");
    this.rows.replaceChildren(...Array.from({ length: count }, (_, offset) => {
      const row = Object.assign(this.rowOf(top + offset), { role: "row", id: `${pane.id}-${top + offset}` });
      row.style.top = `${(top + offset) * LINE_HEIGHT}px`;
      for (const cell of row.children) cell.role = "gridcell";
      if (row.classList.contains("chosen")) pane.setAttribute("aria-activedescendant", row.id);
      return row;
    }));
  }

  /** A row just out of sight comes in at the edge, and a far one in the middle. */
  reveal(position) {
    const { top, rowsInSight } = this, nearest = clamp(top, position - rowsInSight + 1, position);
    if (nearest !== top || position === top) this.top = Math.abs(nearest - top) <= 2 ? nearest : position - Math.floor(rowsInSight / 2);
    this.draw();
  }
}
