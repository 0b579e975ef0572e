import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { CheckpointFiles } from '../../../dist/lib/vprotocol/host/files.js';

const RECORDS = [Buffer.from('first'), Buffer.alloc(0), Buffer.from('the third')];

function linkIn(directory) {
  const link = {
    checkpointDirectory: directory,
    scratchDirectory: directory,
    commit: (name) => (link.checkpoint = name),
  };
  return link;
}

function load(link) {
  const [first, second, third] = new CheckpointFiles(link, 1, 1).load();
  return [first, second, third];
}

t.test('a checkpoint is one file that only its owner can read', async (t) => {
  const link = linkIn(t.testdir());
  const files = new CheckpointFiles(link, 1, 0);
  t.equal(files.load(), undefined);
  files.save([Buffer.from('older')]);
  files.save(RECORDS);
  t.same(readdirSync(link.checkpointDirectory), [link.checkpoint]);
  t.equal(statSync(join(link.checkpointDirectory, link.checkpoint)).mode & 0o777, 0o600);
  t.same(load(link), RECORDS);
});

t.test('a checkpoint that fails, or is never committed, leaves the one before', async (t) => {
  const link = linkIn(t.testdir({ 'rank-11.0.1.checkpoint': "another rank's" }));
  const files = new CheckpointFiles(link, 1, 0);
  files.save(RECORDS);
  function* failing() {
    yield Buffer.from('half');
    throw new Error('ENOSPC');
  }
  t.throws(() => files.save(failing()), { code: 'HAWSER_STORAGE', message: /rank 1 cannot write.*ENOSPC/ });
  t.equal(readdirSync(link.checkpointDirectory).length, 2);
  link.commit = () => {
    throw new Error('killed');
  };
  t.throws(() => files.save([Buffer.from('newer')]), /killed/);
  t.same(load(link), RECORDS);
  t.same(readdirSync(link.checkpointDirectory), [link.checkpoint, 'rank-11.0.1.checkpoint']);
});

t.test('any damaged byte, any cut and another version are refused', async (t) => {
  const link = linkIn(t.testdir());
  new CheckpointFiles(link, 1, 0).save(RECORDS);
  const path = join(link.checkpointDirectory, link.checkpoint);
  const whole = readFileSync(path);
  const outcomeOf = (bytes) => {
    writeFileSync(path, bytes);
    try {
      return load(link);
    } catch (error) {
      return `${error.code}: ${error.message}`;
    }
  };
  const spoilt = [...whole.keys()].flatMap((at) => [whole.with(at, whole[at] ^ 0x10), whole.subarray(0, at)]);
  t.same(
    spoilt.map(outcomeOf).filter((outcome) => !/^HAWSER_UNRECOVERABLE: rank 1 /.test(outcome)),
    [],
  );
  t.match(outcomeOf(whole.with(8, 2)), /has version 2, and this Hawser reads 1/);
});
