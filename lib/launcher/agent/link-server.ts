import { randomBytes } from 'node:crypto';
import { closeSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { sockets } from '../../base/sockets.js';
import { FrameDecoder } from '../../bootstrap/link-frames.js';
import type { FromRank } from '../../bootstrap/link-messages.js';
import { launchNative } from '../../bootstrap/link-native.js';
import { Reader } from './reader.js';

// Versions of Node differ on whether they pad an abstract name, so this one fills the address.
const NAME_LENGTH = 107;
const MAX_HELLO_BYTES = 256;
const HELLO_TIMEOUT_MS = 60_000;

/** The agent's end of one rank's link. */
export class LinkConnection {
  onMessage: (message: FromRank, data: Buffer) => void = () => {};
  onClose: () => void = () => {};
  readonly reader: Reader;
  readonly decoder: FrameDecoder<FromRank> = new FrameDecoder(MAX_HELLO_BYTES);
  private readonly fd: number;

  constructor(private readonly writer: Socket) {
    // A failed write closes a Socket. Reading from a copy keeps the last words of a rank that has exited.
    this.fd = launchNative.duplicate((writer as Socket & { _handle: { fd: number } })._handle.fd);
    writer.on('error', () => {});
    this.reader = new Reader(
      this.fd,
      (chunk) => this.receive(chunk),
      () => {
        writer.destroy();
        this.onClose();
      },
    );
  }

  /** Whether the process at the other end still lives, even if the event loop has yet to hear otherwise. */
  isOpen(): boolean {
    return !this.reader.closed && sockets.waitFor(this.fd, 0, 0) === 0;
  }

  /** As this process knows it, which differs from the rank's own word inside a container. */
  get pid(): number {
    return launchNative.peerPid(this.fd);
  }

  write(frame: Buffer): void {
    if (!this.writer.destroyed) this.writer.write(frame);
  }

  private receive(chunk: Buffer): void {
    this.decoder.push(chunk);
    while (!this.reader.closed) {
      let frame;
      try {
        frame = this.decoder.next();
      } catch {
        this.reader.close();
      }
      if (frame === undefined) return;
      this.onMessage(frame.message, frame.data);
    }
  }
}

type Claim = (connection: LinkConnection, pid: number) => void;

/**
 * Where a host's ranks connect. A socket reaches a rank through any wrapper, which an inherited descriptor
 * does not, and an abstract one leaves no file. Anyone on the host can connect, so a rank shows a token.
 */
export class LinkServer {
  readonly name: string = `hawser-${randomBytes(16).toString('hex')}`.padEnd(NAME_LENGTH, '-');
  private readonly server: Server;
  private readonly claims: Map<string, Claim> = new Map();
  private readonly connections: Set<LinkConnection> = new Set();
  /** Left open, since a rank that lost its link would kill itself and be blamed. */
  private readonly refused: Socket[] = [];

  constructor(onError: (error: Error) => void) {
    this.server = createServer({ pauseOnConnect: true }, (socket) => {
      try {
        this.accept(socket);
        // With no descriptor to spare, Node would turn the next rank away without a word.
        closeSync(launchNative.duplicate(0));
      } catch (error) {
        this.refused.push(socket);
        onError(error as Error);
      }
    });
    this.server.on('error', onError).listen(`\0${this.name}`);
  }

  /** Makes an address for one rank. `claim` gets each connection that shows it. */
  invite(claim: Claim): string {
    const token = randomBytes(16).toString('hex');
    this.claims.set(token, claim);
    return `${this.name}:${token}`;
  }

  close(): void {
    this.server.close();
    for (const socket of this.refused) socket.destroy();
    for (const connection of this.connections) connection.reader.close();
  }

  private accept(socket: Socket): void {
    const connection = new LinkConnection(socket);
    this.connections.add(connection);
    socket.on('close', () => connection.reader.closed && this.connections.delete(connection));
    const timer = setTimeout(() => {
      connection.reader.drain();
      if (connection.decoder.maxFrameBytes === MAX_HELLO_BYTES) connection.reader.close();
    }, HELLO_TIMEOUT_MS).unref();
    connection.onMessage = (message) => {
      clearTimeout(timer);
      const claim = message.type === 'hello' && this.claims.get(message.token);
      if (!claim) return connection.reader.close();
      connection.decoder.maxFrameBytes = Infinity;
      connection.onMessage = () => {};
      claim(connection, message.pid);
    };
  }
}
