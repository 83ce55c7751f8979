from da_tracker.toolkits.pytracking import PytrackingTracker


def get_tracker_class() -> type[PytrackingTracker]:
    return PytrackingTracker
