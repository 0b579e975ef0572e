import t from 'tap';
import { job, reportsOf } from './job.js';

for (const btl of ['sm', 'tcp']) {
  t.test(`${btl}: the completed sends of a rank that exits early arrive, and the others go on`, async (t) => {
    const reports = await reportsOf('lifetime', 'sendsThenExits', { btl, ranks: 3 });
    t.strictSame(reports.slice(1), ['went on', 'went on']);
  });

  t.test(`${btl}: waiting on a rank that has exited is an error, which fails the job`, async (t) => {
    const { status, stderr, reports } = await job('lifetime', 'waitsOnLeaver', { btl });
    t.strictSame(reports[1], Array(7).fill('HAWSER_PEER_LEFT'));
    t.equal(status, 1);
    t.match(stderr, /HAWSER_PEER_LEFT/);
  });

  t.test(`${btl}: a process stays while it is needed, and no longer`, async (t) => {
    const reports = (scene) => reportsOf('lifetime', scene, { btl });
    t.equal((await reports('staysForPromise'))[1], 4);
    t.equal((await reports('endsWithSendPending'))[1], 'arrived');
    t.strictSame(await reports('endsWithReceivePending'), ['ended', 'ended']);
    t.strictSame(await reports('endsWithMessageUnread'), ['ended', 'ended']);
    t.strictSame(await reports('outlivesFinalize'), ['HAWSER_FINALIZED', 'HAWSER_FINALIZED']);
  });
}

t.test('a buffered send that can never arrive fails the job', async (t) => {
  const flags = ['--faults', 'cut=all@0ms', '--give-up', '0.5'];
  const { status, stderr } = await job('lifetime', 'buffersASend', { btl: 'tcp', flags });
  t.equal(status, 1);
  t.match(stderr, /no rail to rank 1 has been up for 0.5 s/);
});

for (const scene of ['awaiting', 'blocked', 'transferring']) {
  t.test(`a Worker that is ${scene} can be terminated`, async (t) => {
    const { stderr, reports } = await job('worker', scene, { ranks: 1 });
    t.strictSame(reports, ['survived'], 'the main thread goes on', { stderr });
    t.notMatch(stderr, /SIG[A-Z]+|FATAL/);
  });
}
