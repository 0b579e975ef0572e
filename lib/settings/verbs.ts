export const verbsSettings = {};
