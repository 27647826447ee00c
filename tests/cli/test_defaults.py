import click

from voice_detect.cli import main


def test_only_commands_that_diarize_lower_the_precision():
    """As in Python: vectors and verdicts get the best that the device passes."""
    context = click.Context(main)
    lowered = {
        name: option.default
        for name in main.list_commands(context)
        for option in main.get_command(context, name).params
        if option.name == "precision" and option.default
    }
    assert lowered == dict.fromkeys(["diarize", "split", "tune"], "int8")
