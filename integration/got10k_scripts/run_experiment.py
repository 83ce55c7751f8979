"""Run and report one of got10k's experiments: python run_experiment.py otb2015 DATA --tracker balanced."""

import argparse
import sys
from functools import partial

from da_tracker import Tracker, TrackerError
from da_tracker.settings import parse_tracker
from da_tracker.toolkits import got10k_experiments as got10k

EXPERIMENTS = {
    "otb2013": partial(got10k.ExperimentOTB, version=2013),
    "otb2015": partial(got10k.ExperimentOTB, version=2015),
    "tb50": partial(got10k.ExperimentOTB, version="tb50"),
    "uav123": got10k.ExperimentUAV123,
    "got10k-val": partial(got10k.ExperimentGOT10k, subset="val"),
    "got10k-test": partial(got10k.ExperimentGOT10k, subset="test"),
    "dtb70": got10k.ExperimentDTB70,
    **{f"vot{year}": partial(got10k.ExperimentVOT, version=year) for year in range(2013, 2019)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("data")
    parser.add_argument("--tracker", default="balanced", metavar="NAME[,SETTING=VALUE...]")
    arguments = parser.parse_args()

    try:
        tracker = Tracker(**parse_tracker(arguments.tracker))
        experiment = EXPERIMENTS[arguments.experiment](arguments.data)
        experiment.run(tracker)
    except TrackerError as error:
        sys.exit(f"error: {error}")
    experiment.report([tracker.name])
    print(f"Ran {len(experiment.dataset)} sequences. The report is in {experiment.report_dir}")


if __name__ == "__main__":
    main()
