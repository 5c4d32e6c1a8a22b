// The source beside the listing, with each line's share of the waves' time.

let shownFile = null;

/** The costliest instruction of each source line that has any. */
const instructionOfSource = new Map();
report.listing.forEach(({ source, cycles }, index) => {
  if (source && !(report.listing[instructionOfSource.get(source)]?.cycles >= cycles)) instructionOfSource.set(source, index);
});

function sourceRow(position) {
  const source = `${shownFile}:${position + 1}`, cycles = sourceLines.get(source)?.cycles ?? 0;
  const cells = [["number quiet", `${position + 1}`], ["number", shareText(cycles)], ["", data.sources[shownFile][position]]];
  const row = element("div", "row", ...cells.map((cell) => element("div", ...cell)));
  row.classList.toggle("chosen", source === report.listing[selection.index]?.source);
  row.classList.toggle("cold", !sourceLines.has(source));
  if (instructionOfSource.has(source)) row.dataset.index = instructionOfSource.get(source);
  return row;
}

const sourceList = new List(byId("source-lines"), sourceRow);

function showFile(file) {
  if (file === shownFile) return;
  const lines = data.sources[file];
  byId("file").value = shownFile = file;
  sourceList.setColumns([{ width: `${lines.length}`.length }, { width: 6 }, { width: most(lines.map((line) => line.length)) + 1, grows: true }]);
  sourceList.setLength(lines.length);
}

function scrollToSource(index) {
  const source = report.listing[index]?.source;
  if (!source || !data.sources[fileOf(source)]) return sourceList.draw();
  showFile(fileOf(source));
  return sourceList.reveal(lineNumberOf(source) - 1);
}

/** An instruction of the line with code that is so many such lines from the chosen one. */
function sourceLineBeside(rows) {
  const lines = [...instructionOfSource.keys()].filter((source) => fileOf(source) === shownFile).sort((a, b) => lineNumberOf(a) - lineNumberOf(b));
  return instructionOfSource.get(lines[clamp(lines.indexOf(report.listing[selection.index]?.source) + rows, 0, lines.length - 1)]);
}

const sourceFiles = Object.keys(data.sources);
byId("file").append(...sourceFiles.map((file) => Object.assign(new Option(baseName(file), file), { title: file })));
if (sourceFiles.length) showFile(sourceFiles[0]);
