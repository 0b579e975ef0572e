import type { Stack } from '../stack.js';

declare module '../stack.js' {
  interface Stack {
    readonly turns?: { take(context: number, start: () => void): void; done(context: number): void };
  }
}

export type Turns = Stack['turns'];
