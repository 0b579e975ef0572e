export { bytesOf, checkPattern, fillPattern, pattern } from '../../dist/lib/conformance/pattern.js';
