// How each rank's outcome reaches runRanks: as marked lines of its stderr. That works from any host, and leaves no file.
import { writeSync } from 'node:fs';
import type { Readable } from 'node:stream';
import type { Thrown } from '../values/thrown.js';
import { fromBytes } from './order.js';

export type Outcome = { readonly result: unknown } | { readonly thrown: Thrown };

/** In base64 and with its mark, this is less than a pipe takes in one piece, so nothing else can land inside a line. */
const BYTES_PER_LINE = 2880;

/** An empty line ends the outcome. */
export function writeOutcome(token: string, rank: number, bytes: Buffer): void {
  const writeLine = (data: string): number => writeSync(2, `${token} ${rank} ${data}\n`);
  for (let at = 0; at < bytes.length; at += BYTES_PER_LINE) {
    writeLine(bytes.toString('base64', at, at + BYTES_PER_LINE));
  }
  writeLine('');
}

/** Parts the whole outcomes, by rank and in the order that they came, from what the job printed. */
export async function takeOutcomes(
  token: string,
  stream: Readable,
): Promise<{ outcomes: Map<number, Outcome>; stderr: string }> {
  const outcomes = new Map<number, Outcome>();
  const unfinished: Buffer[][] = [];
  // --tag-output puts its tag first.
  const marked = new RegExp(String.raw`(?:\[1,\d+\]<stderr>:)?${token} (\d+) (.*)\n`, 'g');
  const take = (_: string, digits: string, data: string): string => {
    const rank = Number(digits);
    const pieces = (unfinished[rank] ??= []);
    if (data !== '') pieces.push(Buffer.from(data, 'base64'));
    else outcomes.set(rank, fromBytes(Buffer.concat(pieces.splice(0))));
    return '';
  };
  // Line by line, since the outcomes together may be longer than a string can be.
  let stderr = '';
  let partLine = '';
  for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const end = chunk.lastIndexOf('\n') + 1;
    if (end > 0) {
      stderr += (partLine + chunk.slice(0, end)).replace(marked, take);
      partLine = '';
    }
    partLine += chunk.slice(end);
  }
  return { outcomes, stderr: stderr + partLine };
}

/** Whether an error may only follow from another rank's failure. */
export function isConsequence(thrown: unknown): boolean {
  const seen = new Set<unknown>();
  for (let error = thrown; error instanceof Error && !seen.has(error); error = error.cause) {
    seen.add(error);
    const { code } = error as { code?: unknown };
    if (code === 'HAWSER_PEER_LEFT' || code === 'HAWSER_UNREACHABLE') return true;
  }
  return false;
}
