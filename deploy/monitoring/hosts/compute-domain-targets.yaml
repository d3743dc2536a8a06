# One item for each rack. Put your own hosts in the place of these examples.
- targets: [rack1-tray01.example:8080, rack1-tray02.example:8080]
  labels:
    clique: rack1

- targets: [rack2-tray01.example:8080, rack2-tray02.example:8080]
  labels:
    clique: rack2
    # Slurm's prolog starts the daemon for each job, so one that does not answer raises no alert.
    per_job: 'true'
