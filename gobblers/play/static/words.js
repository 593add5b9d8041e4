// Texts, and the names of cells and sizes.

const SIZES = { s: "small", m: "medium", l: "large" };

export const fill = (text, fields = {}) => text.replace(/{(\w+)}/g, (_, name) => fields[name]);
export const sizeOf = (letter, texts) => texts[SIZES[letter.toLowerCase()]];
export const cellName = (cell) => "abc"[cell % 3] + (Math.floor(cell / 3) + 1);
