// Scales a recipe and writes its shopping list.

import assert from "node:assert";
import test from "node:test";

const GRAMS_PER_UNIT = { g: 1, kg: 1000, oz: 28.35, lb: 453.6 };

export function parseAmount(text) {
  const [top, bottom = 1] = text.split("/").map(Number);
  if (!Number.isFinite(top / bottom)) {
    throw new RangeError(`not an amount: ${text}`);
  }
  return top / bottom;
}

export function parseLine(line) {
  const [amount, unit, ...name] = line.trim().split(/\s+/);
  return { name: name.join(" "), grams: toGrams(parseAmount(amount), unit) };
}

function toGrams(amount, unit) {
  if (!(unit in GRAMS_PER_UNIT)) {
    throw new RangeError(`unknown unit: ${unit}`);
  }
  return amount * GRAMS_PER_UNIT[unit];
}

const roundForKitchen = (grams) => (grams < 20 ? Math.round(grams) : Math.round(grams / 5) * 5);

function describe({ name, grams }) {
  const rounded = roundForKitchen(grams);
  return rounded >= 1000 ? `${rounded / 1000} kg ${name}` : `${rounded} g ${name}`;
}

export function scale(recipe, servings) {
  const factor = servings / recipe.servings;
  return recipe.lines.map(parseLine).map((item) => ({ ...item, grams: item.grams * factor }));
}

export function shoppingList(recipes, servings) {
  const totals = new Map();
  for (const item of recipes.flatMap((recipe) => scale(recipe, servings))) {
    totals.set(item.name, (totals.get(item.name) ?? 0) + item.grams);
  }
  return [...totals].map(([name, grams]) => describe({ name, grams }));
}

test("a fraction is an amount", () => {
  assert.equal(parseAmount("3/4"), 0.75);
});

test("one ingredient in two recipes is added up", () => {
  const bread = { servings: 2, lines: ["1/2 kg flour"] };
  assert.deepEqual(shoppingList([bread, bread], 4), ["2 kg flour"]);
});
