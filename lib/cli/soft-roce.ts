import type { Command } from 'commander';

export function addSoftRoceCommand(program: Command): void {
  program
    .command('soft-roce')
    .description("run a command on an RDMA device: this machine's own, or else soft-RoCE in a QEMU guest")
    .usage('[options] COMMAND [ARGS...]')
    .argument('<COMMAND...>')
    .option('--pair', 'run it in guest a, which two links join to guest b; "guest-rsh b COMMAND" runs there')
    .passThroughOptions()
    .action(async (words: string[], { pair = false }: { pair?: boolean }) => {
      process.exitCode = await (await import('../soft-roce/command.js')).runOnRdma(words, pair);
    });
}
