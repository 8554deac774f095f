"""What jobs have the manager print when it ends."""

RECIPE = """
from toy import Step

class Speaker(Step):
    def final_message(self):
        assert self.name != "broken"
        return f"[bold]{self.name} says\\x1b[2J\\nmore"
"""


def test_each_finished_output_has_its_say_once_at_the_end_of_every_run(setup):
    setup.write("recipe/speaker.py", RECIPE)
    setup.config("""
        from speaker import Speaker
        shown = Speaker("shown", [Speaker("inner").out])
        tk.register_output("one", shown.out)
        tk.register_output("two", shown.out_length)
        tk.register_output("broken", Speaker("broken").out)
        tk.register_output("failed", Speaker("failed", code="1 / 0").out)
    """)
    for _ in range(2):
        text = setup.run(status=1)
        assert text.count(" says") == 1
        _, message, rest = text.partition("\n[bold]shown says\\x1b[2J\nmore\n")
        assert message and "finished: " not in rest
        assert "the final message of speaker/Speaker.broken failed" in text
    assert " says" not in setup.sis("status")
