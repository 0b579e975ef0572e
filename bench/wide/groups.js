// The sets of rows that get a mean. A row may be in several.

const of =
  (setting, kind, also = () => true) =>
  (row) =>
    row.setting === setting && row.kind === kind && also(row);
const isShortAwaited = (row) => row.form === 'awaited' && row.bytes < 64;

/** A group marked `isRate` also shows its ratio the other way up. */
export const groups = [
  ['sm-messages', 'sm: all message rows', of('sm', 'message')],
  ['sm-short-awaited', 'sm: those awaited and under 64 B', of('sm', 'message', isShortAwaited)],
  ['sm-others', 'sm: the other message rows', of('sm', 'message', (row) => !isShortAwaited(row))],
  ['sm-latency', 'sm: 8 B ping-pong of a `Float64Array`', of('sm', 'latency')],
  ['sm-rate', 'sm: bursts of 64 `Float64Array`s of 8 B', of('sm', 'rate'), { isRate: true }],
  ['sm-stream', 'sm: 1 MiB stream', of('sm', 'stream'), { isRate: true }],
  ['sm-values', 'sm: values and the pool', of('sm', 'value')],
  ['sm-collectives', 'sm: collectives', of('sm', 'collective')],
  ['sm-allreduce', 'sm: allreduce of 2 to 4 KiB', of('sm', 'allreduce')],
  ['sm-value-collectives', 'sm: collectives on values', of('sm', 'value-collective')],
  ['sm-sections', 'sm: sections of arrays', of('sm', 'section')],
  ['sm-windows', 'sm: accesses to a window, each with a flush', of('sm-window', 'access')],
  ['tcp-messages', 'tcp, CRC on: all message rows', of('tcp', 'message')],
  ['tcp-latency', 'tcp: 8 B ping-pong of a `Float64Array`', of('tcp', 'latency')],
  ['tcp-rate', 'tcp: bursts of 64 `Float64Array`s of 8 B', of('tcp', 'rate'), { isRate: true }],
  ['tcp-stream', 'tcp: 1 MiB stream', of('tcp', 'stream'), { isRate: true }],
  ['tcp-values', 'tcp: values and the pool', of('tcp', 'value')],
  ['tcp-collectives', 'tcp: collectives', of('tcp', 'collective')],
  ['tcp-sections', 'tcp: sections of arrays', of('tcp', 'section')],
  ['tcp-windows', 'tcp: accesses to a window, each with a flush', of('tcp-window', 'access')],
  ['crowded-halos', 'Four ranks on two CPUs: halos', of('crowded', 'message')],
  ['crowded-pool', 'Four ranks on two CPUs: the pool', of('crowded', 'value')],
  ['six-collectives', 'Six ranks on two CPUs: collectives', of('six', 'collective')],
  ['recover-latency', '`--recover`: 8 B ping-pong, in both forms', of('recover', 'latency')],
  ['recover-messages', '`--recover`: message rows up to 1 KiB', of('recover', 'message')],
  ['cold-1MiB', "A job's first 500 round trips of 1 MiB", of('cold', 'pingpong-500')],
  ['cold-1000', "A job's first 1,000 steps", of('cold', 'step-1000')],
  ['cold-10000', "A job's first 10,000 steps", of('cold', 'step-10000')],
  ['cold-100000', "A job's first 100,000 steps", of('cold', 'step-100000')],
].map(([id, title, has, more]) => ({ id, title, has, ...more }));

/** The rows of the group of that name; or else the rows, and the rows of the groups, whose names match. */
export function select(rows, pattern) {
  const named = groups.find(({ id }) => id === pattern);
  if (named !== undefined) return rows.filter(named.has);
  const expression = new RegExp(pattern);
  const matched = groups.filter(({ id }) => expression.test(id));
  const chosen = rows.filter((row) => expression.test(row.id) || matched.some(({ has }) => has(row)));
  if (chosen.length === 0) throw new Error(`no row or group matches "${pattern}": see --list and --help`);
  return chosen;
}
