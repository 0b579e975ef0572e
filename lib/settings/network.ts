export const networkSettings = {};
