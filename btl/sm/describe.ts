import { describeErrno, sockets } from '../../lib/base/sockets.js';
import type { Settings } from '../../lib/settings/table.js';
import type { BtlReport } from '../btl.js';
import { segmentBytes } from './hello.js';
import { native } from './native.js';
import { recordOf, shapeOf } from './record.js';
import { ptraceScope } from './yama.js';

type Problem = BtlReport['problems'][number];

/** Why no ring can be made here, if none can. */
export function whyUnusable(settings: Settings): string | undefined {
  const fd = native.createSegment(segmentBytes(shapeOf(settings)));
  if (fd >= 0) return void sockets.close(fd);
  return `sm cannot make shared memory with memfd_create (${describeErrno(fd)}): allow that call and check ulimit -f, or use --btl tcp`;
}

function singleCopyProblem(): Problem | undefined {
  const twoCopies = 'so long messages take two copies';
  for (const write of [false, true]) {
    const errno = native.copy(
      process.pid,
      native.witness(),
      native.witness(),
      new Uint8Array(1),
      0,
      1,
      write,
    );
    if (errno === 0) continue;
    return {
      problem: `process_vm_${write ? 'writev' : 'readv'} fails with ${describeErrno(errno)}, ${twoCopies}`,
      cure: "allow it in the container's seccomp profile, or add the SYS_PTRACE capability",
    };
  }
  const scope = ptraceScope();
  if (scope < 2 || (scope === 2 && process.geteuid!() === 0)) return undefined;
  return {
    problem: `kernel.yama.ptrace_scope is ${scope}, ${twoCopies}`,
    cure: `have it set to 1${scope === 3 ? ' at the next boot' : ': sysctl kernel.yama.ptrace_scope=1'}`,
  };
}

export function describe(settings: Settings): BtlReport {
  const unusable = whyUnusable(settings);
  if (unusable !== undefined) return { unusable, devices: [], problems: [] };
  const problem = settings.smSingleCopy ? singleCopyProblem() : undefined;
  const shape = shapeOf(settings);
  const details = {
    singleCopy: settings.smSingleCopy && problem === undefined,
    ringBytes: shape.ringBytes,
    bytesPerPeer: segmentBytes(shape),
  };
  return {
    devices: [{ name: 'memory', record: recordOf(settings), details }],
    problems: problem ? [problem] : [],
  };
}
