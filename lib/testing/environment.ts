/** What test runners set for their own children: loaders, reporting channels and colours. */
const OF_A_RUNNER =
  /^(NODE_(OPTIONS$|TEST_|CHANNEL_|UNIQUE_ID$)|VITEST|TINYPOOL_|JEST_|TAP(_|$)|_TAPJS_|WATCH_REPORT_DEPENDENCIES$|FORCE_(COLOR|TTY)$)/;
/** These would place the ranks on an allocation's hosts, or make them part of another launcher's job. */
const OF_A_SCHEDULER = /^(SLURM_|PBS_|LSB_|SGE_|PE_HOSTFILE$|PMIX?_|OMPI_)/;
const RANK_VARIABLES = ['HAWSER_RANK', 'PMI_RANK', 'PMIX_RANK'];

/** What a job that a test starts may inherit. In a rank, Hawser's variables belong to that rank's job. */
export function environmentForJob(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const inRank = RANK_VARIABLES.some((name) => env[name] !== undefined);
  const isForeign = (name: string): boolean =>
    OF_A_RUNNER.test(name) || OF_A_SCHEDULER.test(name) || (inRank && name.startsWith('HAWSER_'));
  return Object.fromEntries(Object.entries(env).filter(([name]) => !isForeign(name)));
}
