import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

// From the bottom up. A layer imports only from those before it.
const stack = [
  'base',
  'settings',
  'btl',
  'data',
  'values',
  'board',
  'bml',
  'pml',
  'engine',
  'vprotocol',
  'comm',
  'coll',
  'osc',
  'io',
  'api',
  'pool',
];
const besideStack = ['diagnostics', 'bootstrap', 'resume', 'runtime', 'connect', 'launcher', 'cli', 'bench'];
// These run under the simulator, so everything impure is handed in.
const pure = ['bml', 'pml', 'vprotocol'];

const layerRules = stack.map((layer, index) => {
  const forbidden = [...stack.slice(index + 1), ...besideStack];
  const patterns = [
    { regex: `\\.\\./(lib/)?(${forbidden.join('|')})/`, message: 'Imports point down only.' },
  ];
  const rules = { 'no-restricted-imports': ['error', { patterns }] };
  if (pure.includes(layer)) {
    patterns.push({ regex: '^node:(?!assert|v8)|/base/addon', message: 'This layer does no I/O.' });
    rules['no-restricted-globals'] = [
      'error',
      'Date',
      'performance',
      'process',
      'setTimeout',
      'setImmediate',
    ];
    rules['no-restricted-properties'] = ['error', { object: 'Math', property: 'random' }];
  }
  // That folder joins the vprotocol to a real process.
  return {
    files: [layer === 'btl' ? 'btl/**' : `lib/${layer}/**`],
    ignores: ['lib/vprotocol/host/**'],
    rules,
  };
});

export default defineConfig(
  { ignores: ['dist', 'build', 'build-*', '.tap', '.clinic', 'reference'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts'],
    extends: [tseslint.configs.recommended],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  layerRules,
);
