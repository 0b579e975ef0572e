// As much of Python's syntax for literals as a .npy header uses.

export class Tuple {
  constructor(readonly items: Literal[]) {}
}

/** A string keeps its escapes. */
export type Literal = string | number | boolean | Tuple | Literal[] | Map<Literal, Literal>;

// Python 2 wrote an L after a long integer, and a u before a Unicode string.
const TOKEN = /[ub]?'(?:[^'\\]|\\.)*'|[ub]?"(?:[^"\\]|\\.)*"|\d+L?|\w+|\S/g;
const MAX_DEPTH = 100;

/** Undefined if the text is anything else. */
export function parseLiteral(text: string): Literal | undefined {
  const tokens = (text.match(TOKEN) ?? []).reverse();
  let sound = true;

  const take = (token: string): boolean => tokens.at(-1) === token && tokens.pop() !== undefined;

  function listUntil<T>(end: string, item: () => T): T[] {
    const items = [];
    while (sound && !take(end)) {
      items.push(item());
      sound &&= take(',') || tokens.at(-1) === end;
    }
    return items;
  }

  function literal(depth: number): Literal {
    const token = depth < MAX_DEPTH ? (tokens.pop() ?? '') : '';
    const inner = (): Literal => literal(depth + 1);
    const entry = (): [Literal, Literal] => [inner(), (sound &&= take(':')) && inner()];
    if (token === '{') return new Map(listUntil('}', entry));
    if (token === '[') return listUntil(']', inner);
    if (token === '(') return new Tuple(listUntil(')', inner));
    if (token === 'True' || token === 'False') return token === 'True';
    if (/^\d/.test(token)) return Number.parseInt(token, 10);
    const quoted = /^[ub]?['"](.*)['"]$/s.exec(token);
    return quoted?.[1] ?? (sound = false);
  }

  const value = literal(0);
  return sound && tokens.length === 0 ? value : undefined;
}
