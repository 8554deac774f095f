"""An engine as a site would write it, on public names alone. Tests copy it into their setup."""

from sisyphus.engines import BatchEngine, CommandFailed, NoAnswer, QueueEntry, QueueFull


class SpoolEngine(BatchEngine):
    name = "Spool"
    index_variable = "SPOOL_INDEX"

    def max_array_index(self):
        return 3

    def read_queue(self):
        rows = [line.split("|") for line in self.run(["spool-list"]).splitlines()]
        return [QueueEntry(job_id, name, int(index), state) for job_id, name, index, state in rows]

    def submit_array(self, array):
        command = ["spool-submit", array.name, array.log_prefix, str(array.rqmt["time"]), *map(str, array.indices)]
        try:
            return self.run(command, array.script).split()
        except CommandFailed as failure:
            if "no room" in str(failure):
                raise QueueFull(failure) from None
            if "timed out" in str(failure):
                raise NoAnswer(failure) from None
            raise

    def cancel_command(self, job_ids):
        return ["spool-cancel", *job_ids]
