// The conformance suite, where ranks 0 and 1 share memory, rank 2 has verbs, and rank 3 only tcp.
process.env.HAWSER_BTL = ['sm,verbs,tcp', 'sm,verbs,tcp', 'verbs,tcp', 'tcp'][process.env.HAWSER_RANK];
await import('../conformance/program.js');
