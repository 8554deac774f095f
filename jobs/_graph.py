"""Looking along a graph."""

from sisyphus import Job


def upstream_jobs(job: Job) -> list[Job]:
    """Every job that `job` depends on, the nearest last."""
    found: dict[Job, None] = {}
    pending = [job]
    for consumer in pending:
        creators = {path.creator for path in consumer._sis_inputs if path.creator is not None}
        for creator in sorted(creators - found.keys(), key=lambda each: each.job_id()):
            found[creator] = None
            pending.append(creator)
    return list(reversed(found))
