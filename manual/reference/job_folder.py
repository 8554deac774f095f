"""The entries of a job's folder, from the module that reads and writes them."""

from manual.reference.entries import Entry, Page
from sisyphus.store import workdir


def page() -> Page:
    entries = (workdir.__doc__ or "").partition("\n\n")[2]
    introduction = "Each job has the folder `work/<job id>/`. Scripts should read its state from `sis status --json`."
    return Page("job-folder", "A job's folder", introduction, {"": [Entry("Entries", entries, language="text")]})
