"""`lwb completion`."""

import click
from click.shell_completion import get_completion_class

_NAMES = ("lwb", "lightning-workbench")


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands, options, paths, recipes and the keys of --set.

    \b
    bash: lwb completion bash >> ~/.bashrc
    zsh:  lwb completion zsh >> ~/.zshrc
    fish: lwb completion fish > ~/.config/fish/conf.d/lwb.fish
    """
    completer = get_completion_class(shell)
    assert completer
    for name in _NAMES:
        click.echo(completer(ctx.find_root().command, {}, name, f"_{name.replace('-', '_').upper()}_COMPLETE").source())
