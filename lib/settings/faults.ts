export const faultSettings = {};
