// A debugger: attaches to URL, prints where the process stops and the value of `value` there, and goes on at each line of stdin.
import { createInterface } from 'node:readline';

const socket = new WebSocket(process.argv[2]);
const scripts = new Map();
const answers = [];

function ask(method, params) {
  return new Promise((resolve) => socket.send(JSON.stringify({ id: answers.push(resolve), method, params })));
}

socket.onopen = async () => {
  await ask('Runtime.enable');
  await ask('Debugger.enable');
  await ask('NodeRuntime.notifyWhenWaitingForDisconnect', { enabled: true });
  await ask('Runtime.runIfWaitingForDebugger');
};
socket.onclose = () => process.exit(0);
socket.onmessage = async ({ data }) => {
  const { id, result, method, params } = JSON.parse(data);
  if (id !== undefined) answers[id - 1](result);
  else if (method === 'Debugger.scriptParsed') scripts.set(params.scriptId, params.url);
  else if (method === 'NodeRuntime.waitingForDisconnect') socket.close();
  else if (method === 'Debugger.paused') {
    const [{ callFrameId, location }] = params.callFrames;
    const seen = await ask('Debugger.evaluateOnCallFrame', { callFrameId, expression: 'value' });
    console.log(`stopped in ${scripts.get(location.scriptId)} with ${seen.result.value}`);
  }
};
createInterface(process.stdin).on('line', () => ask('Debugger.resume'));
