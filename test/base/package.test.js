import { build } from 'esbuild';
import t from 'tap';
import { hawser, run } from '../support/run.js';

const PROGRAMS = {
  hawser: "import { init } from 'hawser'; init().then((world) => console.log(world.size));",
  'hawser/testing': "import { runRanks } from 'hawser/testing'; console.log(runRanks.length);",
};

for (const [format, extension] of Object.entries({ esm: 'mjs', cjs: 'cjs' })) {
  t.test(`a program that is bundled as ${format}`, async (t) => {
    const folder = t.testdir();
    const outfile = `${folder}/out/app.${extension}`;
    const bundle = (contents, external) =>
      build({
        stdin: { contents, resolveDir: folder },
        bundle: true,
        platform: 'node',
        logLevel: 'error',
        format,
        outfile,
        external,
      });

    for (const [name, program] of Object.entries(PROGRAMS)) {
      await bundle(program, []);
      t.match(
        await run(process.execPath, [outfile]),
        { status: 1, stderr: /HawserError.*mark "hawser" as external/ },
        name,
      );
    }
    if (format === 'cjs' && !process.features.require_module) return;
    await bundle(PROGRAMS.hawser, ['hawser']);
    t.match(await hawser(['run', '-n', '2', outfile]), { status: 0, stdout: '2\n2\n' });
  });
}
