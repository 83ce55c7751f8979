title: Own sequences
experiments:
  unsupervised:
    type: unsupervised
    repetitions: 1
    analyses:
    - type: average_accuracy
      name: accuracy
      burnin: 1
    - type: average_success_plot
      name: success
      burnin: 1
    - type: average_tpr
      name: long-term
