export type { Action, Recorded, RecordedAction, State, Undo } from "./action.js";
export { findBinary } from "./binary.js";
export { Failed, PawlError, Refused, Unknown, Unsent } from "./errors.js";
export { Decimal } from "./json.js";
export { Pawl, type Caller, type CallOptions, type Decision, type OpenOptions, type UndoOptions } from "./pawl.js";
export type { JsonSchema, StandardSchema } from "./schema.js";
export { actionId, type Tier, type ToolOptions } from "./tool.js";
