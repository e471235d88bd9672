// Puts a `module load` line into the editor's script.

// A scheduler stops reading directives at the first command, so none may be put above them.
function firstRowBelowDirectives(lines, directive) {
  const firstCommand = lines.findIndex((line) => !/^\s*(#|$)/.test(line));
  const header = firstCommand < 0 ? lines : lines.slice(0, firstCommand);
  return 1 + header.findLastIndex((line) => line.startsWith("#!") || directive.test(line));
}

// The line goes above the cursor's line if the cursor is at its start, and otherwise below it.
function rowFor(lines, cursor, directive) {
  const isAtStart = !lines[cursor.row].slice(0, cursor.column).trim();
  let row = Math.max(cursor.row + (isAtStart ? 0 : 1), firstRowBelowDirectives(lines, directive));
  while (row < lines.length && lines[row - 1]?.endsWith("\\")) row += 1;
  return row;
}

export function insertModuleLoad(editor, names, directive) {
  const { session } = editor;
  const lines = session.getDocument().getAllLines();
  const cursor = editor.getCursorPosition();
  const row = rowFor(lines, cursor, directive);
  const indent = row < cursor.row + 2 ? lines[cursor.row].match(/^[ \t]*/)[0] : "";
  const quoted = names.map((name) => (/^[\w@%+=:,./-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`));
  const line = `${indent}module load ${quoted.join(" ")}`;
  session.markUndoGroup();
  session.mergeUndoDeltas = false;
  session.getDocument().insertFullLines(row, [line]);
  session.markUndoGroup();
  editor.gotoLine(row + 1, line.length);
  editor.focus();
}
