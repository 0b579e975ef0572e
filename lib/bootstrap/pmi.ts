// A client of PMI-1's wire protocol, as Hydra, Flux and Slurm's pmi2 plug-in serve it: lines of key=value words.
import { READABLE, WRITABLE, type Poller } from '../base/poller.js';
import { sockets, WOULD_BLOCK } from '../base/sockets.js';
import type { ProcessManager } from './pmi-bootstrap.js';
import { nativePmi, type NativePmi } from './pmi-native.js';

type Reply = Readonly<Record<string, string | undefined>>;

/** Slurm reads a request in one piece of at most 1,024 bytes, whatever length of value it claims to take. */
const MAX_VALUE_LENGTH = 512;
/** Ends every part of a value but the last. It is not in base64url's alphabet. */
const MORE = '+';

export class PmiClient implements ProcessManager {
  readonly name: ProcessManager['name'] = 'pmi';
  readonly singleHost: boolean;
  onFenced: () => void = () => {};
  onLost: () => void = () => {};
  private readonly native: NativePmi = nativePmi();
  private readonly chunk: Buffer = Buffer.alloc(2048);
  private unparsed: string = '';
  private fenced: boolean = false;
  private readonly space: string;
  private readonly partLength: number;
  /** The hosts of the first ranks. The rest repeat them. */
  private readonly hostCycle: readonly number[] | undefined;

  constructor(
    private readonly fd: number,
    readonly rank: number,
    readonly size: number,
    private readonly poller: Poller,
  ) {
    this.demand('init pmi_version=1 pmi_subversion=1');
    // The server's limit counts a terminating zero.
    const limit = Number(this.demand('get_maxes').vallen_max) - 1;
    this.partLength = Math.min(limit, MAX_VALUE_LENGTH) - MORE.length;
    if (!(this.partLength > 0)) throw new Error('the server gave no usable limit for values');
    this.space = this.demand('get_my_kvsname').kvsname ?? '';
    this.hostCycle = parseMapping(this.ask(`get kvsname=${this.space} key=PMI_process_mapping`).value);
    this.singleHost = new Set(this.hostCycle).size === 1;
    this.watch(READABLE);
  }

  put(key: string, text: string): void {
    let rest = Buffer.from(text).toString('base64url');
    for (let part = 0; rest !== ''; part++) {
      const value = rest.slice(0, this.partLength) + (rest.length > this.partLength ? MORE : '');
      this.demand(`put ${this.address(this.rank, key, part)} value=${value}`);
      rest = rest.slice(this.partLength);
    }
  }

  get(rank: number, key: string): string {
    let encoded = '';
    for (let part = 0; ; part++) {
      const value = this.demand(`get ${this.address(rank, key, part)}`).value ?? '';
      if (!value.endsWith(MORE)) return Buffer.from(encoded + value, 'base64url').toString();
      encoded += value.slice(0, -MORE.length);
    }
  }

  fence(): void {
    this.native.send(this.fd, 'cmd=barrier_in\n');
  }

  hosts(): readonly number[] | undefined {
    const cycle = this.hostCycle;
    return cycle && Array.from({ length: this.size }, (_, rank) => cycle[rank % cycle.length]);
  }

  abort(code: number): void {
    this.native.sendAtExit(this.fd, `cmd=abort exitcode=${code}\n`);
  }

  close(): void {
    this.poller.unwatch(this.fd);
    this.demand('finalize');
  }

  private address(rank: number, key: string, part: number): string {
    return `kvsname=${this.space} key=hawser-${key}-${rank}-${part}`;
  }

  private demand(request: string): Reply {
    const reply = this.ask(request);
    if (Number(reply.rc ?? 0) === 0) return reply;
    throw new Error(`the server refused "${request.split(' ')[0]}": ${reply.msg ?? `rc=${reply.rc}`}`);
  }

  private ask(request: string): Reply {
    this.native.send(this.fd, `cmd=${request}\n`);
    let reply: Reply | undefined;
    while (reply === undefined) {
      sockets.waitFor(this.fd, READABLE, -1);
      if (!this.read()) throw new Error('the server closed the connection');
      reply = this.parse();
    }
    // The end of a fence came with the reply. The socket is writable, so this has the poller report it.
    if (this.fenced) this.watch(READABLE | WRITABLE);
    return reply;
  }

  private watch(events: number): void {
    this.poller.watch(this.fd, events, () => this.onReady());
  }

  private onReady(): void {
    if (!this.fenced && !this.read()) return this.onLost();
    this.parse();
    if (!this.fenced) return;
    this.fenced = false;
    this.watch(READABLE);
    this.onFenced();
  }

  /** False once the server has gone. */
  private read(): boolean {
    const length = sockets.read(this.fd, this.chunk, 0, this.chunk.length);
    if (length > 0) this.unparsed += this.chunk.toString('latin1', 0, length);
    return length > 0 || length === WOULD_BLOCK;
  }

  /** Consumes the whole lines read so far, of which at most one is a reply. */
  private parse(): Reply | undefined {
    const lines = this.unparsed.split('\n');
    this.unparsed = lines.pop()!;
    const messages: Reply[] = lines.map((line) =>
      Object.fromEntries([...line.matchAll(/(\w+)=(\S*)/g)].map((match) => match.slice(1))),
    );
    this.fenced ||= messages.some(({ cmd }) => cmd === 'barrier_out');
    return messages.find(({ cmd }) => cmd !== 'barrier_out');
  }
}

/** `(vector,(0,2,4),(2,1,3))` puts 4 ranks on each of the 2 hosts from 0, then 3 on host 2, and repeats. */
function parseMapping(text: string | undefined): number[] | undefined {
  if (text === undefined || !/^\(vector(,\(\d+,[1-9]\d*,[1-9]\d*\))+\)$/.test(text)) return undefined;
  return [...text.matchAll(/(\d+),(\d+),(\d+)/g)].flatMap((block) => {
    const [first, hosts, ranksEach] = block.slice(1).map(Number);
    return Array.from({ length: hosts * ranksEach }, (_, index) => first + Math.floor(index / ranksEach));
  });
}
