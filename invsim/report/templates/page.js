// Sorting, filtering and the cost ratio slider. Without this script, all rows are visible and the controls are hidden.
const COLLAPSED_ROW_COUNT = 10;
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const searchInput = document.getElementById("search");
const supplierSelect = document.getElementById("supplier");

function matchesFilters(row) {
  if (!("supplier" in row.dataset)) return true;
  const text = `${row.cells[0].textContent} ${row.dataset.supplier}`.toLowerCase();
  const query = searchInput.value.trim().toLowerCase();
  return text.includes(query) && ["", row.dataset.supplier].includes(supplierSelect.value);
}

// Shows the rows of `table` that match the filters (only the first ones if collapsed), and returns the match count.
function updateVisibleRows(table) {
  const rows = [...table.tBodies[0].rows];
  const matchingRows = rows.filter(matchesFilters);
  const isExpanded = table.closest(".expanded") || matchingRows.length <= 2 * COLLAPSED_ROW_COUNT;
  const visibleRows = new Set(isExpanded ? matchingRows : matchingRows.slice(0, COLLAPSED_ROW_COUNT));
  for (const row of rows) row.hidden = !visibleRows.has(row);
  const expandButton = table.parentElement.nextElementSibling;
  expandButton.hidden = isExpanded;
  expandButton.textContent = `${matchingRows.length - visibleRows.size} more rows`;
  return matchingRows.length;
}

function sortTable(table, header) {
  const isNumeric = header.classList.contains("num");
  const isAscending = header.ariaSort ? header.ariaSort === "descending" : !isNumeric;
  for (const cell of queryAll("th", table)) cell.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  const sign = isAscending ? 1 : -1;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compareCells = (a, b) => {
    if (!isNumeric) return sign * collator.compare(a.textContent, b.textContent);
    const [x, y] = [Number(a.dataset.value), Number(b.dataset.value)];
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0; // Missing values sort last in both directions.
  };
  const rows = [...table.tBodies[0].rows];
  table.tBodies[0].append(...rows.sort((a, b) => compareCells(a.cells[header.cellIndex], b.cells[header.cellIndex])));
  updateVisibleRows(table);
}

for (const table of queryAll("table.sortable")) {
  for (const header of queryAll("thead th", table)) {
    const sortButton = document.createElement("button");
    sortButton.append(...header.childNodes);
    header.append(sortButton);
    header.onclick = () => sortTable(table, header);
  }
  const expandButton = Object.assign(document.createElement("button"), { className: "show-all" });
  expandButton.onclick = () => {
    table.classList.add("expanded");
    updateVisibleRows(table);
  };
  table.parentElement.after(expandButton);
  updateVisibleRows(table);
}

if (searchInput) {
  const suppliers = new Set(queryAll("[data-supplier]").map((row) => row.dataset.supplier).filter(Boolean));
  supplierSelect.append(...[...suppliers].sort().map((name) => new Option(name, name)));
  supplierSelect.hidden = suppliers.size < 2;
  searchInput.oninput = supplierSelect.onchange = () => {
    const isFiltered = Boolean(searchInput.value || supplierSelect.value);
    let totalMatchCount = 0;
    for (const list of queryAll(".item-list")) {
      const matchCount = updateVisibleRows(list.querySelector("table"));
      list.hidden = !matchCount;
      list.open ||= isFiltered;
      totalMatchCount += matchCount;
    }
    document.getElementById("match-count").textContent = isFiltered ? `${totalMatchCount} found on this page` : "";
  };
}

const ratioSlider = document.getElementById("ratio");
if (ratioSlider) {
  ratioSlider.oninput = () => {
    const selectedIndex = ratioSlider.valueAsNumber;
    queryAll(".slider output > span").forEach((span, index) => (span.hidden = index !== selectedIndex));
    queryAll("#ratios tbody tr").forEach((row, index) => row.classList.toggle("highlighted", index === selectedIndex));
  };
  ratioSlider.oninput();
}

for (const control of queryAll(".control")) control.hidden = false;
