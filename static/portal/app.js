// Loads the scripts that every page needs.

import "../pages/url_state.js";
import "../usage/charts.js";
import "../pages/widgets.js";
import "../composer/notifications.js";
import "../pages/live.js";
import "../composer/logs.js";
import "../composer/task_plot.js";
import "../pages/requests.js";
import "../pages/session.js";
import "../pages/row_selection.js";
import "../centre/announcements.js";
import "../centre/links.js";
import "../files/paths.js";
import "../software/picker.js";
import "../home/search.js";
