from benchmarks import gpu


def test_the_dry_run_passes_every_check_and_times_everything(capsys):
    assert gpu.main(["--dry"]) == 0, capsys.readouterr()
    printed = capsys.readouterr().out
    assert all(f"ok     {name}: resumed" in printed for name in gpu.FAMILIES)
    assert printed.count("ratio") == 2 and printed.count("audio seconds per second") == 2
