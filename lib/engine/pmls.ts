/** A PML, as the engine drives it. */
export interface Progressed {
  readonly busy: boolean;
  progress(): number;
}

/** The job's PML, which every pass visits, and those of connections, which say when they have work. */
export class Pmls implements Progressed {
  job: Progressed | undefined = undefined;
  private readonly due: Pick<Progressed, 'progress'>[] = [];
  private anyDue: boolean = false;

  get busy(): boolean {
    const { job } = this;
    return this.anyDue === true || (job !== undefined && job.busy);
  }

  /** Has it served once, by the next pass. */
  schedule(pml: Pick<Progressed, 'progress'>): void {
    this.anyDue = true;
    this.due.push(pml);
  }

  progress(): number {
    const { job } = this;
    const served = job === undefined ? 0 : job.progress();
    return this.anyDue === true ? served + this.serveDue() : served;
  }

  private serveDue(): number {
    const { due } = this;
    let served = 0;
    for (let left = due.length; left > 0 && due.length > 0; left--) served += due.shift()!.progress();
    this.anyDue = due.length > 0;
    return served;
  }
}
