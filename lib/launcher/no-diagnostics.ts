/** Stands in for lib/diagnostics/job.ts, which replaces it. */
export class JobDiagnostics {
  constructor(
    readonly options: {
      placeOf(rank: number): unknown;
      requestReport(rank: number): void;
      [other: string]: unknown;
    },
  ) {}
  receive: (rank: number, message: unknown) => void = () => {};
  restarted: (rank: number) => void = () => {};
  hangReport: () => Promise<string> = async () => '';
  finish: () => Promise<string> = async () => '';
}
