// Puts a `module load` line into the editor's script.

// A scheduler stops reading directives at the first command, so none may be put above them.
function firstRowBelowDirectives(lines, directive) {
  const firstCommand = lines.findIndex((line) => !/^\s*(#|$)/.test(line));
  const header = firstCommand < 0 ? lines : lines.slice(0, firstCommand);
  return 1 + header.findLastIndex((line) => line.startsWith("#!") || directive.test(line));
}

// This is below the script's first run of `module` lines, so that no `module purge` undoes the load.
function rowBelowModules(lines) {
  const isModuleLine = (line) => /^(module|ml)\s/.test(line);
  let row = lines.findIndex(isModuleLine);
  while (row >= 0 && isModuleLine(lines[row] ?? "")) row += 1;
  return row;
}

// The line goes above the cursor's line if the cursor is at its start, and otherwise below it.
function rowFor(lines, cursor, directive) {
  const isAtStart = !lines[cursor.row].slice(0, cursor.column).trim();
  const firstRow = firstRowBelowDirectives(lines, directive);
  let row = cursor.row + (isAtStart ? 0 : 1);
  if (cursor.row < firstRow) row = Math.max(firstRow, rowBelowModules(lines));
  while (row < lines.length && lines[row - 1]?.endsWith("\\")) row += 1;
  return row;
}

function quoted(name) {
  return /^[\w@%+=:,./-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
}

export function insertModuleLoad(editor, names, directive) {
  const { session } = editor;
  const lines = session.getDocument().getAllLines();
  const cursor = editor.getCursorPosition();
  const row = rowFor(lines, cursor, directive);
  const indent = lines[cursor.row].match(/^[ \t]*/)[0];
  const line = `${indent}module load ${names.map(quoted).join(" ")}`;
  session.markUndoGroup();
  session.mergeUndoDeltas = false;
  session.getDocument().insertFullLines(row, [line]);
  session.markUndoGroup();
  editor.gotoLine(row + 1, line.length);
  editor.focus();
}
