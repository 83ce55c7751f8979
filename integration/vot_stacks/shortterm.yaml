# Needs vot-toolkit 0.7.4.
title: Short-term experiments
experiments:
  supervised:
    type: supervised
    repetitions: 1
    skip_initialize: 5
    analyses:
      - type: supervised_average_ar
        sensitivity: 30
  multistart:
    type: multistart
    analyses:
      - type: multistart_average_ar
  realtime:
    type: multistart
    realtime:
      grace: 3
    analyses:
      - type: multistart_average_ar
