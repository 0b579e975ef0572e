export function wholeNumber(flag: string, text: string, min: number): number {
  if (/^\d+$/.test(text) && Number(text) >= min) return Number(text);
  throw new Error(`--${flag} takes a whole number from ${min} up, not "${text}"`);
}

export function problemClass<T>(classes: Record<string, T>, name: string): T {
  if (Object.hasOwn(classes, name.toUpperCase())) return classes[name.toUpperCase()];
  throw new Error(`there is no class "${name}": choose from ${Object.keys(classes).join(', ')}`);
}
