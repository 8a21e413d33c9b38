# The one job of `foldseal run --smoke` that goes to a cluster.

from foldseal.backends.single_job import SingleJob

job = SingleJob(config)


rule rehearse:
    """Train one fit for a few steps, and measure them."""
    output:
        job.receipt,
    log:
        job.log,
    threads: job.resources.cores
    resources:
        mem_mb=job.resources.mem_mb,
        gpu=job.resources.gpus,
    shell:
        job.command
