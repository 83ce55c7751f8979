title: Several objects with masks
experiments:
  multiobject:
    type: unsupervised
    repetitions: 1
    multiobject: true
    analyses:
      - type: average_accuracy
        name: quality
        burnin: 0
        ignore_unknown: false
        weighted: false
      - type: longterm_ar
