// What every page needs.

import "./address.js";
import "./charts.js";
import "./controls.js";
import "./endings.js";
import "./live.js";
import "./logs.js";
import "./requests.js";
import "./session.js";
import "./ticks.js";
