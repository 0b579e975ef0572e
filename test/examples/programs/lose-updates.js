// Loaded before a program, this makes each rank's window drop one accumulate.
import { init } from 'hawser';

const world = await init();
const create = world.window.bind(world);
world.window = async (...args) => {
  const window = await create(...args);
  const accumulate = window.accumulate.bind(window);
  let calls = 0;
  window.accumulate = (...args) => ++calls === 1000 || accumulate(...args);
  return window;
};
