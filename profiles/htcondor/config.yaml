# docs/how-to/htcondor.md explains this profile. What each job requests comes from the study file.
executor: htcondor
jobs: 200
keep-going: true
# A held job is dealt with at once, as the cause of its hold calls for.
htcondor-held-timeout: 0
htcondor-jobdir: .snakemake/htcondor
# A check reads a local log, and does not ask the schedd.
seconds-between-status-checks: 1
latency-wait: 60

# Without a shared file system, add this line or pass --shared-fs-usage none:
# shared-fs-usage: none

# Your site's own submit commands go here:
# default-resources:
#   requirements: "'TARGET.Microarch == \"x86_64-v3\"'"
#   classad_ProjectName: my-project
#   container_image: "'/staging/me/foldseal.sif'"
