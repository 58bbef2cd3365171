"""The app alone: `panel serve apps/data_quality.py`. The workspace is $WORKBENCH_HOME, or else ./workbench-home."""

from workbench.server.page import page

page().servable(title="workbench")
