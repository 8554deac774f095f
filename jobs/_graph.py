"""Looking along a graph."""

from sisyphus import Job


def upstream_jobs(job: Job) -> list[Job]:
    """Every job that `job` depends on, each after its own inputs."""
    ordered: list[Job] = []
    seen: set[Job] = set()
    stack = [(job, False)]
    while stack:
        consumer, has_inputs_listed = stack.pop()
        if has_inputs_listed:
            ordered.append(consumer)
        elif consumer not in seen:
            seen.add(consumer)
            creators = {path.creator for path in consumer._sis_inputs if path.creator is not None}
            stack.append((consumer, True))
            stack += [(creator, False) for creator in sorted(creators, key=lambda each: each.job_id(), reverse=True)]
    return ordered[:-1]
