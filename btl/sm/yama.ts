// At ptrace scope 1, Yama lets a process copy only to and from its own descendants, unless the target names
// an ancestor of the copier. Naming the nearest one that the ranks share opens this rank to its job and no further.
import { readFileSync } from 'node:fs';
import { native } from './native.js';

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}

/** 0 where the kernel has no Yama. */
export function ptraceScope(): number {
  return Number(readOrEmpty('/proc/sys/kernel/yama/ptrace_scope'));
}

/** A process and its ancestors, nearest first. */
function lineage(pid: number): number[] {
  const pids = [];
  for (; pid > 0; pid = Number(/^PPid:\s*(\d+)/m.exec(readOrEmpty(`/proc/${pid}/status`))?.[1]))
    pids.push(pid);
  return pids;
}

export class Yama {
  /** The ancestors above the one named so far. The kernel keeps one name, so it only ever moves up. */
  private unnamed: number[] = ptraceScope() === 1 ? lineage(process.pid) : [];
  private named: number = 0;

  /** Lets a peer copy to and from this process. */
  admit(pid: number): void {
    if (this.unnamed.length === 0) return;
    const theirs = lineage(pid);
    const shared = this.unnamed.findIndex((ancestor) => theirs.includes(ancestor));
    if (shared === -1 || theirs.includes(this.named)) return;
    this.named = this.unnamed[shared];
    this.unnamed = this.unnamed.slice(shared + 1);
    native.allowCopies(this.named);
  }
}
