// The agents of a Slurm step share its streams. srun gives each of them all of its stdin, and merges what they
// write in whole lines of under 1 KiB. So bytes go as lines of `#NODE BASE64`, and `#NODE .STATUS` ends a node's.
// To a login script that has started another shell, such a line is a comment.

/** Tells an agent that it shares its streams, and under which name. */
export const NODE_VARIABLE = 'HAWSER_STEP_NODE';
export const EVERY_NODE = '*';
const MAX_LINE = 1000;

export function encodeLines(node: string, bytes: Buffer): string {
  const text = bytes.toString('base64');
  const room = 4 * Math.floor((MAX_LINE - node.length) / 4);
  let lines = '';
  for (let start = 0; start < text.length; start += room)
    lines += `#${node} ${text.slice(start, start + room)}\n`;
  return lines;
}

export function encodeEnd(node: string, status: string): string {
  return `#${node} .${status}\n`;
}

export interface LineEvents {
  data(node: string, bytes: Buffer): void;
  end(node: string, status: string): void;
  /** What someone else wrote, such as a login script. */
  stray(line: string): void;
}

export class LineDecoder {
  private rest: string = '';

  constructor(private readonly events: LineEvents) {}

  push(chunk: Buffer): void {
    const lines = (this.rest + chunk.toString('latin1')).split('\n');
    this.rest = lines.pop()!.slice(-2 * MAX_LINE);
    for (const line of lines) {
      // A stray line may lack its newline.
      const match = /#([\w.*-]+) (?:\.(\w*)|([\w+/=]+))$/.exec(line);
      if (match?.index !== 0 && line !== '')
        this.events.stray(Buffer.from(line.slice(0, match?.index), 'latin1').toString());
      if (match === null) continue;
      const [, node, status, data] = match;
      if (data === undefined) this.events.end(node, status);
      else this.events.data(node, Buffer.from(data, 'base64'));
    }
  }
}
