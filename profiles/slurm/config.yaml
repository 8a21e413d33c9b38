# docs/how-to/slurm.md explains this profile. What each job requests comes from the study file.
executor: slurm
jobs: 200
keep-going: true
# A check is one call of squeue, however many jobs there are.
seconds-between-status-checks: 5
latency-wait: 60

# Your site's own settings go here:
# default-resources:
#   qos: long
#   constraint: avx512
#   gpu_model: a100
