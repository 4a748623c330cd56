import pytest

import isthmus
from isthmus.cli.app import app


@pytest.mark.parametrize("command", app.commands)
def test_every_command_has_help_and_one_line_usage_errors(command, cli):
    result = cli(command, "--help")
    assert result.status == 0 and result.stdout.startswith(f"Usage: isthmus {command} ".encode())
    cli(command, "--no-such-flag").fails_with(f"'isthmus {command} --help'", 2)


@pytest.mark.parametrize("command", [[], ["compress"], ["decompress"], ["info"]])
def test_help_has_examples(command, cli):
    assert b"Examples:\n    isthmus " in cli(*command, "-h").stdout


def test_version(cli):
    assert cli("--version").stdout == f"isthmus {isthmus.__version__}\n".encode()


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_completion_script(shell, cli):
    assert f"_ISTHMUS_COMPLETE={shell}_complete".encode() in cli("--show-completion", shell).stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("deco", "decompress"), ("compress --tune ps", "psnr"), ("serve --po", "--port")],
)
def test_completion_offers_commands_flags_and_values(typed, offered, cli, monkeypatch, capfdbinary):
    monkeypatch.setenv("_ISTHMUS_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"isthmus {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        cli()
    assert capfdbinary.readouterr().out.decode().split() == [f"plain,{offered}"]
