"""Running trackers on data sets, scoring them and reporting: three separate steps."""
