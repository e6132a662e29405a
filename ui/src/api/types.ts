import type { components } from "./schema";

type Schemas = components["schemas"];

export type ActionView = Schemas["ActionView"];
export type Answer = Schemas["GivenAnswer"];
export type Button = Schemas["Button"];
export type Changes = Schemas["Changes"];
export type Choice = Schemas["Choice"];
export type Control = Schemas["Control"];
export type EditedStep = Schemas["EditedStep"];
export type Frame = Schemas["Frame"];
export type Group = Schemas["Group"];
export type Item = Schemas["Item"];
export type Mode = Schemas["Mode"];
export type NewMessage = Schemas["NewMessage-Output"];
export type Overview = Schemas["Overview"];
export type Panel = Schemas["Panel"];
export type Permission = Schemas["Permission"];
export type Place = Schemas["Place"];
export type QuestionView = Schemas["QuestionView"];
export type Row = Schemas["Row"];
export type TerminalMessage = Schemas["TerminalMessage"];
export type SessionEntry = Schemas["SessionEntry"];
export type Setup = Schemas["Setup"];
export type Standing = Schemas["StepState"] | Schemas["Evidence"];
export type Status = Schemas["Status"];

export type Board = Schemas["Board"];
export type HostRow = Schemas["HostRow"];
export type ListedRollout = Schemas["ListedRollout"];
export type Mark = Schemas["Mark"];
export type Review = Schemas["Review"];
export type RolloutDefaults = Schemas["RolloutDefaults"];
export type RolloutFrame = Schemas["RolloutFrame"];
export type SavedRunbook = Schemas["SavedRunbook"];
export type Upload = Schemas["Upload"];
export type Variable = Schemas["Variable"];
