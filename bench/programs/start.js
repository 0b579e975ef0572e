import { init } from 'hawser';

await (await init()).barrier();
