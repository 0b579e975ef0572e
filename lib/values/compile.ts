// Code that names a shape's keys runs several times as fast as a loop over them, which V8 cannot specialise.

/** Compiling costs about as much as this many objects save. */
export const USES_BEFORE_COMPILING = 256;

/** A key as a string literal, so that it stays text. */
export function literal(key: string): string {
  return JSON.stringify(key);
}

/** Undefined under `--disallow-code-generation-from-strings`. */
export function compile<F>(parameters: string, body: string): F | undefined {
  try {
    return new Function(parameters, `'use strict'; ${body}`) as F;
  } catch (error) {
    if (error instanceof EvalError) return undefined;
    throw error;
  }
}
