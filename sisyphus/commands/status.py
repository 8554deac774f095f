"""`sis status`"""

import contextlib
import sys
from collections.abc import Iterator

from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import add_configs, load_graph, print_json
from sisyphus.commands.last_configs import or_last_configs
from sisyphus.inspection.overview import Overview, take_overview
from sisyphus.inspection.rows import JobRow
from sisyphus.manager import messages
from sisyphus.manager.messages import command_line
from sisyphus.store.folders import short_id
from sisyphus.store.state import BUSY, FAILED, STARTABLE, State

_JSON_HELP = (
    "print everything as JSON: `jobs`, each with `id`, `state`, `aliases`, `folder`, `inputs` (ids), `task`, `workers` "
    "(state by index), `progress`, `failure`, `error` (one line) and `blocked_by` (a failed job's id, or null); "
    "`strays`, the same of live jobs that the configs do not need; `counts` by state; `targets`, whether each is "
    "complete; `missing_inputs`; `damage` (messages); `drift`, each with `file`, the `digest` that was run, and "
    "`jobs`; and `manager`, with `host` and `pid`, or null"
)


def main(argv: list[str]) -> int:
    """Show what is done, running, failed or would run. It starts nothing.

    It also reports missing inputs, damaged results and drift, and tries whether the first 200 jobs that can start
    could be submitted. It calls no callback, so jobs that one would add are absent. A job in the queue of a manager's
    local engine shows as runnable.

    Examples:
      sis status
      sis status --all setups/digits.py
    """
    parser = new_parser("status", main)
    add_configs(parser)
    parser.add_argument("-a", "--all", action="store_true", help="list every job, the finished ones too")
    parser.add_argument("--json", action="store_true", help=_JSON_HELP)
    options = parser.parse_intermixed_args(argv)
    load_graph(or_last_configs(options.configs))
    with contextlib.redirect_stdout(sys.stderr):  # the jobs' own methods may print too
        overview = take_overview()
    if options.json:
        print_json(vars(overview))
    else:
        print(*_job_lines(overview, options.all), *_conclusion(overview), sep="\n")
    return 0


def _job_lines(overview: Overview, list_all: bool) -> Iterator[str]:
    def rows_in(*states: State) -> list[JobRow]:
        return [row for row in overview.jobs if row.state in states and not row.blocked_by]

    groups = {
        "Done": rows_in(State.FINISHED),
        "Would run": rows_in(*STARTABLE, State.WAITING),
        "On hold": rows_in(State.HOLD),
        "Blocked by a failure": [row for row in overview.jobs if row.blocked_by],
        "Running": rows_in(*BUSY),
        "Running, but needed by no target of these configs": overview.strays,
        "Failed": rows_in(*FAILED),
    }
    for heading, rows in groups.items():
        if rows and (list_all or heading != "Done"):
            rows.sort(key=lambda row: row.state is State.WAITING)
            width = max(len(row.state) for row in rows)
            lines = [f"{row.state:{width}}  {row.label()}{_details(row)}" for row in rows]
            yield "\n  ".join([f"{heading}:", *(lines if list_all else messages.abridged(lines))])


def _details(row: JobRow) -> str:
    if row.blocked_by:
        return f", behind {short_id(row.blocked_by)}"
    if row.task is None or row.state is State.RUNNABLE:
        return _last_words(row)
    done = list(row.workers.values()).count(State.FINISHED)
    share = f" ({done} of {len(row.workers)} done)" if len(row.workers) > 1 else ""
    return f", task {row.task}{share} {row.progress}".rstrip() + _last_words(row)


def _last_words(row: JobRow) -> str:
    return f"\n      {messages.without_controls(row.error)}" if row.error else ""


def _conclusion(overview: Overview) -> Iterator[str]:
    yield from messages.abridged([f"Missing input: {name}" for name in overview.missing_inputs])
    yield from messages.abridged(overview.damage)
    yield from messages.abridged([messages.drift(drift) for drift in overview.drift])
    jobs = ", ".join(f"{count} {state}" for state, count in overview.counts.items()) or "no jobs"
    yield f"{jobs}; {sum(overview.targets.values())} of {len(overview.targets)} targets are complete."
    if not FAILED.isdisjoint(overview.counts):
        yield "`sis log JOB` shows a job's whole log."
    if manager := overview.manager:
        yield f"A manager is running as process {manager.get('pid')} on {manager.get('host')}."
    elif not STARTABLE.isdisjoint(overview.counts):
        yield f"`{command_line('manager')}` runs what is missing, and `{command_line('why')}` says why."
