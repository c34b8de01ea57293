import { Decimal } from "./json.js";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Checked<Output> = { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

type Convert = (options: { target: "draft-2020-12"; libraryOptions?: Record<string, unknown> }) => JsonSchema;

/** A schema of Zod, Valibot, ArkType or any other library that follows https://standardschema.dev. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly jsonSchema?: { readonly input: Convert; readonly output: Convert };
  };
}

/** A JSON Schema of type `object`. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- With `unknown`, a schema whose type is an interface would not fit.
export type JsonSchema = Record<string, any> & { readonly "~standard"?: never };

export const ANY_ARGUMENTS = { type: "object", additionalProperties: true };

// Zod would throw at a type that JSON lacks. Such a field is left for its `validate` to check.
const ZOD_OPTIONS = {
  unrepresentable: "any",
  override(field: { zodSchema: { _zod: { def: { type: string } } }; jsonSchema: { type?: string } }) {
    if (field.zodSchema._zod.def.type === "bigint") field.jsonSchema.type = "integer";
  },
};

export function isStandard(schema: unknown): schema is StandardSchema {
  return "~standard" in Object(schema);
}

/** Undefined if the library cannot give one. */
export function toJsonSchema(schema: StandardSchema, side: "input" | "output"): JsonSchema | undefined {
  const { jsonSchema, vendor } = schema["~standard"];
  const converted = jsonSchema?.[side]({
    target: "draft-2020-12",
    ...(vendor === "zod" && { libraryOptions: ZOD_OPTIONS }),
  });
  // A union of objects has no `type` of its own.
  return converted && { type: "object", ...converted };
}

const keys = (issue: Issue) => (issue.path ?? []).map((step) => (typeof step === "object" ? step.key : step));

// JSON has one kind of number, so 5 arrives as a `number` even where the schema wants a `bigint` or a `Decimal`.
const WIDENINGS = [
  (value: unknown) => (Number.isSafeInteger(value) ? BigInt(value as number) : value),
  (value: unknown) => (typeof value === "number" || typeof value === "bigint" ? new Decimal(String(value)) : value),
];

function replaceAt(value: unknown, [key, ...rest]: PropertyKey[], change: (value: unknown) => unknown): unknown {
  if (key === undefined) return change(value);
  if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return value;
  const inner = replaceAt(Reflect.get(value, key), rest, change);
  return Array.isArray(value) ? value.with(Number(key), inner) : { ...value, [key]: inner };
}

/** The arguments as the function takes them, or what is wrong with them. */
export async function check(schema: StandardSchema, args: unknown): Promise<{ value: unknown } | { why: string }> {
  const first = await schema["~standard"].validate(args);
  if (!first.issues) return { value: first.value };
  let issues = first.issues;
  for (const widen of WIDENINGS) {
    for (const issue of issues) args = replaceAt(args, keys(issue), widen);
    const again = await schema["~standard"].validate(args);
    if (!again.issues) return { value: again.value };
    issues = again.issues;
  }
  const described = first.issues.map((issue) => `${keys(issue).map(String).join(".") || "args"}: ${issue.message}`);
  return { why: `The arguments do not fit the tool's schema. ${described.join("; ")}` };
}
