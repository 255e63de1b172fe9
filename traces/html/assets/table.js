import { box, button, element, onKeys } from "./dom.js";
import { grouped, quantity } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value What it is sorted and filtered by; NaN if the row has none.
 * @property {(row: Row) => Node | string} [show]
 */

/** More rows than this make a browser slow; sorting and the filters reach the rest. */
const mostRows = 500;
const collator = new Intl.Collator("en", { numeric: true });

/** @type {<Row>(title: string, value: (row: Row) => number, format: (value: number) => string) => Column<Row>} */
export const numberColumn = (title, value, format) => ({
  title,
  value,
  show: (row) => (Number.isNaN(value(row)) ? "–" : format(value(row))),
});

/** @type {(value: number | string) => number} */
const amountOf = (value) => (typeof value === "number" ? value : quantity(value));

/** Amounts, such as "192 KiB", come by size and before other text. @type {(a: number | string, b: number | string) => number} */
export function order(a, b) {
  const [x, y] = [amountOf(a), amountOf(b)];
  return x - y || Number(Number.isNaN(x)) - Number(Number.isNaN(y)) || collator.compare(String(a), String(b));
}

/** @type {Record<string, (a: number, b: number) => boolean>} */
const comparisons = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": (a, b) => a === b,
};

/**
 * A filter is either bounds, as in ">100 <=1 MiB", or a part of the text that is shown.
 * @type {(filter: string) => (value: number | string, shown: string) => boolean}
 */
function matcher(filter) {
  const bounds = [...filter.matchAll(/([<>]=?|=)([^<>=]*)/g)].map(([, sign, limit]) => ({ sign, limit }));
  if (!/^[<>=]/.test(filter) || bounds.some(({ limit }) => Number.isNaN(quantity(limit))))
    return (_value, shown) => shown.toLowerCase().includes(filter.toLowerCase());
  return (value, shown) =>
    bounds.every(({ sign, limit }) => {
      const inPercent = shown.endsWith("%") && !limit.includes("%");
      return comparisons[sign](amountOf(value), quantity(limit) / (inPercent ? 100 : 1));
    });
}

/** The rows take one stop of Tab, and the arrows move among them. @type {(line: HTMLElement, pick: () => void) => void} */
function makePickable(line, pick) {
  /** @type {(other: Element | null) => void} */
  const moveTo = (other) => {
    if (!(other instanceof HTMLElement)) return;
    [line.tabIndex, other.tabIndex] = [-1, 0];
    other.focus();
  };
  line.addEventListener("click", pick);
  onKeys(line, {
    Enter: pick,
    ArrowDown: () => moveTo(line.nextElementSibling),
    ArrowUp: () => moveTo(line.previousElementSibling),
  });
  line.tabIndex = -1;
}

/**
 * A table that a click on a title sorts.
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {{sortBy?: number, filter?: boolean, pick?: (row: Row) => void}} options
 */
export function table(rows, columns, { sortBy = -1, filter = false, pick } = {}) {
  let descending = true;
  const count = element("p", "hint");
  const body = element("tbody", pick ? "pickable" : "");
  const numeric = columns.map(
    (column) => rows.length > 0 && rows.every((row) => typeof column.value(row) === "number"),
  );
  const kinds = numeric.map((isNumber) => (isNumber ? "number" : ""));
  const titles = columns.map((column, at) => {
    const sort = () => {
      descending = sortBy === at ? !descending : numeric[at];
      sortBy = at;
      fill();
    };
    return element("th", kinds[at], button(column.title, sort));
  });
  const filters = columns.map(({ title }, at) =>
    Object.assign(element("input"), {
      placeholder: numeric[at] ? "< or >" : "Filter",
      ariaLabel: `Filter ${title}`,
      size: 1,
      oninput: fill,
    }),
  );

  /** @param {Row} row */
  function line(row) {
    const cells = columns.map((column, at) => {
      const content = column.show?.(row) ?? String(column.value(row));
      const isLong = !numeric[at] && String(column.value(row)).length > 24;
      return element("td", isLong ? "long" : kinds[at], content);
    });
    const node = element("tr", "", ...cells);
    if (pick) makePickable(node, () => pick(row));
    return node;
  }

  /** @type {(kept: Row[], column: Column<Row>, at: number) => Row[]} */
  function narrowed(kept, { value, show }, at) {
    const text = filters[at].value.trim();
    if (text === "") return kept;
    const matches = matcher(text);
    return kept.filter((row) => {
      const shown = show?.(row) ?? String(value(row));
      return matches(value(row), typeof shown === "string" ? shown : (shown.textContent ?? ""));
    });
  }

  function fill() {
    const found = columns.reduce(narrowed, [...rows]);
    const key = columns[sortBy]?.value;
    /** @type {(row: Row) => number} */
    const lacking = (row) => Number(Number.isNaN(key(row)));
    if (key) found.sort((a, b) => lacking(a) - lacking(b) || order(key(a), key(b)) * (descending ? -1 : 1));
    const direction = descending ? "descending" : "ascending";
    titles.forEach((title, at) => title.setAttribute("aria-sort", at === sortBy ? direction : "none"));
    body.replaceChildren(...found.slice(0, mostRows).map(line));
    if (pick && found.length > 0) body.rows[0].tabIndex = 0;
    count.textContent = `${grouped(Math.min(found.length, mostRows))} of ${grouped(rows.length)} rows`;
  }

  fill();
  const isFiltered = filter || rows.length > mostRows;
  const head = element(
    "thead",
    "",
    element("tr", "", ...titles),
    isFiltered ? element("tr", "", ...filters.map((input) => element("th", "", input))) : null,
  );
  return box("", box("scroll", element("table", "", head, body)), isFiltered ? count : null);
}
