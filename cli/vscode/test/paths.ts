// The program under test, and the repository.

import { join } from "node:path";

export const OCLEMU = process.env.OCLEMU ?? "oclemu";
export const ROOT = process.env.ROOT ?? join(__dirname, "../../../..");
