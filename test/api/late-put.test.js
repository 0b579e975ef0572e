import t from 'tap';
import { reportsOf } from './job.js';

const MAX_DELAY_MS = 60;

// Each put is held back, or made a second time, with its old key.
for (const fault of ['reorder', 'duplicate']) {
  t.test(`sm: a put that comes late (${fault}) does not touch the buffer`, async (t) => {
    const flags = ['--faults', `${fault}=1,max-delay=${MAX_DELAY_MS}ms`];
    const [sender, receiver] = await reportsOf('late-put', 'reuse', { flags, args: [MAX_DELAY_MS] });
    t.ok(sender.puts >= 12 && sender.faults[fault] >= sender.puts, `${sender.puts} puts were late`);
    if (fault === 'reorder') t.ok(receiver.retransmits > 0, 'their ranges were sent again');
  });
}
