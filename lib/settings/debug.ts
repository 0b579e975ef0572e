export const debugSettings = {};
