from da_tracker.toolkits.pytracking import Parameters


def parameters() -> Parameters:
    return Parameters("balanced")
