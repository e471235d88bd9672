// What every page needs.

import "./controls.js";
import "./live.js";
import "./logs.js";
import "./requests.js";
