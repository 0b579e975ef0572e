// The kit's checks on rails, all in one process, for the transport in HAWSER_BTL. Prints the name of each that passes.
import { railChecks } from '../../dist/lib/conformance/rails/checks.js';
import checkRails from '../../dist/lib/conformance/rails/program.js';

for (const name of Object.keys(railChecks)) {
  await checkRails(undefined, name, 60_000);
  console.log(name);
}
