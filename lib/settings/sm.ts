export const smSettings = {};
