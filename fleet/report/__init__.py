"""The HTML report and the exports. They show results, and never grade."""
