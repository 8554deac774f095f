from tests.test_sisyphus.harness import TWO_SLOTS


def test_commands_without_a_config_follow_the_last_manager(setup):
    setup.settings(TWO_SLOTS, "DEFAULT_CONFIG = 'config.py'")
    setup.config("target('usual')")
    other = setup.write("other.py", "from toy import *\ntarget('other')")
    setup.run("other.py")
    text = setup.sis("status", "--all")
    assert "Loading other.py" in text and "Step.other" in text and "Step.usual" not in text
    assert "Step.usual" in setup.sis("status", "config.py")
    assert "Step.other" in setup.sis("console", "-s", "-c", "print(tk.sis_graph.jobs())")
    assert "Loading other.py" in setup.sis("clean")
    other.unlink()
    assert "Step.usual" in setup.sis("status")
