// A job with no launcher: its ranks meet at HAWSER_ROOT.
import { HawserError } from '../../base/errors.js';
import type { Poller } from '../../base/poller.js';
import { readSettings } from '../../settings/table.js';
import type { Bootstrap } from '../bootstrap.js';
import { ManagedBootstrap } from '../pmi-bootstrap.js';
import { RootClient } from './client.js';
import { readPlace } from './place.js';

export function connectRoot(poller: Poller, env: NodeJS.ProcessEnv): Bootstrap {
  const place = readPlace(env);
  const { recover, joinTimeout, giveUp } = readSettings(process.env);
  if (recover) {
    throw new HawserError(
      'HAWSER_INVALID_SETTING',
      '--recover (HAWSER_RECOVER) needs "hawser run" to restart a rank: with HAWSER_ROOT, start the whole job again ' +
        'and let it resume from checkpointJob',
    );
  }
  const patience = { joinMs: joinTimeout * 1000, giveUpMs: giveUp * 1000 };
  return new ManagedBootstrap(new RootClient(place, patience, poller));
}
