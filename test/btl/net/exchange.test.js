import t from 'tap';
import { DialedExchanges } from '../../../dist/btl/net/exchange.js';
import { tcpModule } from '../../../dist/btl/tcp/index.js';
import { openPair, until } from '../tcp/harness.js';

/** Two ranks that run exchanges beside tcp, and by default answer with what they were asked. */
function openExchanges(t, serve = (peer, question, reply) => reply({ peer, question })) {
  const exchanges = [];
  const open = (context) => {
    const own = new DialedExchanges(context, (peer) => exchanges[peer].address);
    own.start(serve);
    exchanges.push(own);
    t.teardown(() => own.close());
    return tcpModule.open(context);
  };
  return { ranks: openPair(t, { module: { open } }).slice(0, 2), exchanges };
}

t.test('both ends ask at once, on several channels, again and again', async (t) => {
  const { ranks, exchanges } = openExchanges(t);
  t.equal(exchanges[0].address.port, ranks[0].btl.address.port, 'the port is shared with tcp');
  for (let round = 0; round < 3; round++) {
    const asks = [
      [0, 0],
      [0, 1],
      [1, 0],
      [1, 1],
    ];
    const outcomes = new Map();
    for (const ask of asks) {
      exchanges[ask[0]].ask(1 - ask[0], ask[1], [round, ...ask], (outcome) => outcomes.set(ask, outcome));
    }
    until(ranks, () => outcomes.size === asks.length);
    for (const ask of asks)
      t.same(outcomes.get(ask), { answer: { peer: ask[0], question: [round, ...ask] } });
  }
});

t.test('a new question replaces the old at any step', async (t) => {
  for (const asker of [0, 1]) {
    for (let steps = 0; steps < 5; steps++) {
      const { ranks, exchanges } = openExchanges(t);
      const answers = [];
      const ask = (question) =>
        exchanges[asker].ask(1 - asker, 0, question, (outcome) => answers.push(outcome));
      ask('old');
      for (let step = 0; step < steps; step++) ranks[(asker + step) % 2].poller.wait(0);
      answers.length = 0;
      ask('new');
      until(ranks, () => answers.length > 0);
      t.same(answers, [{ answer: { peer: asker, question: 'new' } }]);
    }
  }
});

t.test('an answer may come later, and then only to its own question', async (t) => {
  const replies = [];
  const { ranks, exchanges } = openExchanges(t, (peer, question, reply) =>
    replies.push(() => reply(question)),
  );
  const answers = [];
  for (const [index, question] of ['old', 'new'].entries()) {
    exchanges[0].ask(1, 0, question, (outcome) => answers.push(outcome));
    until(ranks, () => replies.length > index);
  }
  t.ok(exchanges[0].reached(1, 0));
  for (const reply of replies) reply();
  until(ranks, () => answers.length > 0);
  t.same(answers, [{ answer: 'new' }]);
});

t.test('a question to a peer that computes has reached it', async (t) => {
  const { ranks, exchanges } = openExchanges(t);
  let outcome;
  t.notOk(exchanges[0].reached(1, 0));
  exchanges[0].ask(1, 0, 'busy?', (result) => (outcome = result));
  until([ranks[0]], () => exchanges[0].reached(1, 0));
  until(ranks, () => outcome !== undefined);
  t.notOk(exchanges[0].reached(1, 0));
});

t.test('a failure names the address', async (t) => {
  const { ranks, exchanges } = openExchanges(t);
  exchanges[1].close();
  let outcome;
  exchanges[0].ask(1, 0, 'anyone?', (result) => (outcome = result));
  until(ranks, () => outcome !== undefined);
  t.match(outcome.failure, /cannot connect to 127.0.0.1 port/);
});
