// What `hawser info --json` prints.
import type { BtlReport } from '../../btl/btl.js';

export interface Problem {
  readonly problem: string;
  readonly cure: string;
}

export interface SettingReport {
  readonly flag: string;
  readonly variable: string;
  /** As typed. Null when it is unset and has no default. */
  readonly value: string | null;
  readonly set: boolean;
}

export interface Machine {
  readonly host: string;
  readonly system: string;
  readonly node: string;
  readonly cpus: number;
  /** Hard limits, which a rank raises its soft ones to. Null is no limit. */
  readonly lockedMemoryBytes: number | null;
  readonly openFiles: number | null;
}

export interface HostReport {
  /** False if no job could run here. */
  readonly ok: boolean;
  readonly hawser: string;
  readonly machine: Machine;
  /** These two are null when the addon does not load. */
  readonly crc: string | null;
  readonly pmix: boolean | null;
  /** The path of each one that was found. */
  readonly launchers: Readonly<Record<string, string>>;
  readonly transports: readonly (BtlReport & { readonly name: string })[];
  readonly settings: readonly SettingReport[];
  readonly problems: readonly Problem[];
}

/** Of transfers of one length, several at once. */
export interface RdmaResult {
  readonly bytes: number;
  readonly writeMBps: number;
  readonly readMBps: number;
  /** To register an ordinary array of that length. */
  readonly registrationUs: number;
}

export interface RailResult {
  readonly from: string;
  readonly to: string;
  readonly btl: string;
  /** On `from`. */
  readonly device: string;
  /** On `to`, where the transport knows it. */
  readonly peerDevice?: string;
  /** The quickest of several. There is either this or a failure. */
  readonly roundTripUs?: number;
  readonly rdma?: RdmaResult;
  readonly failure?: string;
}

/** Of a port's rails to the peer's several ports, some may lead to another fabric. That is no fault while one works. */
export function portWorks(rail: RailResult, rails: readonly RailResult[]): boolean {
  const keys = ['from', 'to', 'btl', 'device'] as const;
  return rails.some((other) => other.failure === undefined && keys.every((key) => other[key] === rail[key]));
}

export interface ClusterReport {
  /** False if two of the hosts cannot reach each other at all. */
  readonly ok: boolean;
  readonly hosts: readonly HostReport[];
  readonly rails: readonly RailResult[];
  readonly problems: readonly Problem[];
}

/** What each rank of `hawser info --host` prints, on one line, after RANK_MARKER. */
export interface RankResult {
  readonly rank: number;
  readonly host: HostReport;
  readonly rails: readonly (Omit<RailResult, 'from' | 'to'> & { readonly peer: number })[];
}

export const RANK_MARKER = 'hawser-info ';
