"""`vhsite doctor`: check that this machine, and an experiment's models, can do the work."""

from __future__ import annotations

import click

from vhsite.cli import _options
from vhsite.cli._console import print_table
from vhsite.errors import VhsiteError


@click.command("doctor")
@click.argument("experiment", required=False)
@click.option("--ping", is_flag=True, help="Try each model with a small image and a tool: three short calls.")
@_options.model
@_options.assignments
@_options.confirm
@_options.max_cost
def command(experiment: str | None, ping: bool, confirm: bool, max_cost: float | None) -> None:
    """Check the browser, the kit, extras and model settings.

    With EXPERIMENT, also check its file, its conditions and each of its model profiles. Only --ping calls a model;
    without EXPERIMENT, it tries the built-in experiments' agent.

    \b
      vhsite doctor
      vhsite doctor mine.toml --ping --confirm
    """
    from vhsite.doctor.machine import check_machine
    from vhsite.doctor.profiles import check_experiment, check_keys, read_experiment
    from vhsite.models.meter import MemoryMeter, NotConfirmed

    if ping and not confirm:
        raise NotConfirmed("--ping calls each model three times, which costs money. Add --confirm to allow it.")
    meter = MemoryMeter(max_cost=max_cost) if ping else None
    changes = _options.changes()
    chosen = read_experiment(experiment, changes) if experiment or changes or ping else None
    found = [*check_machine(), *(check_experiment(chosen, meter) if chosen else check_keys())]
    print_table("", ["Check", "State", "Detail"], found)
    if meter:
        click.echo(f"Model calls: {meter.ledger.spending.calls}, {meter.ledger.spending}.")
    if failed := [diagnosis for diagnosis in found if diagnosis.state == "FAILED"]:
        raise VhsiteError(f"{failed[0].subject}: {failed[0].detail}")
