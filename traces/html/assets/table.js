import { box, button, element } from "./dom.js";
import { grouped } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value What it is sorted and searched by.
 * @property {(row: Row) => Node | string} [show]
 */

/** More rows than this make a browser slow; sorting and the filter reach the rest. */
const mostRows = 500;

/** @type {(a: number | string, b: number | string) => number} */
const order = (a, b) =>
  typeof a === "number" && typeof b === "number"
    ? a - b
    : String(a).localeCompare(String(b), "en", { numeric: true });

/**
 * A table that a click on a title sorts.
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {{sortBy?: number, filter?: boolean, pick?: (row: Row) => void}} options
 */
export function table(rows, columns, { sortBy = -1, filter = false, pick } = {}) {
  let descending = true;
  const search = Object.assign(element("input"), {
    type: "search",
    placeholder: "Filter",
    ariaLabel: "Filter",
  });
  const count = element("span", "hint");
  const body = element("tbody", pick ? "pickable" : "");
  const numeric = columns.map((column) => rows.some((row) => typeof column.value(row) === "number"));
  const titles = columns.map((column, at) => {
    const sort = () => {
      descending = sortBy === at ? !descending : numeric[at];
      sortBy = at;
      fill();
    };
    return element("th", numeric[at] ? "number" : "", button(column.title, sort));
  });

  /** @param {Row} row */
  function line(row) {
    const cells = columns.map((column, at) =>
      element("td", numeric[at] ? "number" : "", column.show?.(row) ?? String(column.value(row))),
    );
    const node = element("tr", "", ...cells);
    if (pick) node.addEventListener("click", () => pick(row));
    return node;
  }

  function fill() {
    const word = search.value.toLowerCase();
    const found = rows.filter((row) =>
      columns.some(
        (column, at) => word === "" || (!numeric[at] && `${column.value(row)}`.toLowerCase().includes(word)),
      ),
    );
    const key = columns[sortBy]?.value;
    if (key) found.sort((a, b) => order(key(a), key(b)) * (descending ? -1 : 1));
    const direction = descending ? "descending" : "ascending";
    titles.forEach((title, at) => title.setAttribute("aria-sort", at === sortBy ? direction : "none"));
    body.replaceChildren(...found.slice(0, mostRows).map(line));
    count.textContent = `${grouped(Math.min(found.length, mostRows))} of ${grouped(rows.length)} rows`;
  }

  search.addEventListener("input", fill);
  fill();
  const grid = element("table", "", element("thead", "", element("tr", "", ...titles)), body);
  return box(
    "",
    filter || rows.length > mostRows ? box("controls", search, count) : null,
    box("scroll", grid),
  );
}
