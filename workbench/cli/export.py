"""`lwb export`."""

from collections.abc import Iterator

import click
import msgspec

from widgets.text import one_line, printable
from workbench.export.exporting import Form
from workbench.export.outcome import Exported, findings
from workbench.export.request import export_run
from workbench.export.weights import size_text


def _lines(exported: Exported) -> Iterator[str]:
    form = "an adapter" if exported.adapter_rank else "whole weights"
    why = f" ({exported.why})" if exported.why else ""
    yield f"Exported {exported.checkpoint}{why} to {exported.folder}: {form}, {size_text(exported.size)}."
    if exported.adapter_rank:
        included = exported.base == f"{exported.folder}/base"
        yield f"It needs {'the SFT model, which is included in' if included else 'its base,'} {exported.base}."
    width = max((len(one_line(name)) for name, _ in exported.scores), default=0)
    yield from (f"  {one_line(name):<{width}}  {text}" for name, text in exported.scores)
    yield from findings(exported.reloaded)
    yield from (f"Warning: {warning}" for warning in exported.warnings)
    yield "\nServe it with either of these:\n"
    yield from (f"  {command}" for command in exported.serve)
    if " PARSER" in exported.serve[0]:
        yield "\nPARSER is vLLM's name for the model's tool calls, such as hermes for Qwen3."


@click.command("export")
@click.argument("run", type=click.Path(readable=False))
@click.argument("folder", metavar="DIR", type=click.Path(readable=False))
@click.option("--checkpoint", metavar="NAME", help="A step, best, last or sft. Default: the best, else the last.")
@click.option("--adapter", is_flag=True, help="Write the LoRA adapter, without merging it.")
@click.option("--dtype", type=click.Choice(["bfloat16", "float16", "float32"]), help="Default: what it was trained in.")
@click.option("--no-check", is_flag=True, help="Do not reload it.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    run: str, folder: str, checkpoint: str | None, adapter: bool, dtype: str | None, no_check: bool, as_json: bool
) -> None:
    """Write RUN's model to DIR, with its tokenizer, chat template and a model card.

    It is then reloaded in a fresh process, and compared with its base and with what the run sampled.
    """
    if adapter and dtype:
        raise click.UsageError("An adapter is copied as it is, so give --adapter or --dtype, not both.")
    form = Form(adapter, dtype, not no_check)
    exported = export_run(run, folder, checkpoint, form, lambda doing: click.echo(one_line(doing), err=True))
    click.echo(msgspec.json.encode(exported) if as_json else printable("\n".join(_lines(exported))))
