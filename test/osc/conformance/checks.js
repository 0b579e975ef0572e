import assert from 'node:assert/strict';

export const GUARD = 0xa5;

export function assertGuarded(bytes, label) {
  assert.ok(Buffer.alloc(bytes.length, GUARD).equals(bytes), `${label}: bytes outside it were written`);
}

function matcher(code, call, shown) {
  return (error) => {
    assert.equal(error.code, code, `${call} gave ${error.stack}`);
    assert.ok(error.message.includes(shown), `"${error.message}" does not show ${shown}`);
    return true;
  };
}

/** The call throws, with `shown` in its message. */
export function throws(code, call, shown = '') {
  assert.throws(call, matcher(code, call, shown), `${call} took ${shown}`);
}

/** The promise form rejects, and the Sync form throws. */
export async function bothRefuse(code, object, name, args, shown = '') {
  await assert.rejects(object[name](...args), matcher(code, name, shown), `${name} took ${shown}`);
  assert.throws(
    () => object[`${name}Sync`](...args),
    matcher(code, name, shown),
    `${name}Sync took ${shown}`,
  );
}
