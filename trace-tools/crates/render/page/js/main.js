// Lays out the page of whichever command wrote it.

import { PAGE } from "./data.js";
import { layOutDiff } from "./diff.js";
import { layOutReport } from "./report.js";
import { layOutScale } from "./scale.js";

if (PAGE.kind === "report") layOutReport(PAGE);
else if (PAGE.kind === "scale") layOutScale(PAGE);
else layOutDiff(PAGE);
