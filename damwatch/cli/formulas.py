"""Showing what each formula makes of its newest inputs."""

from collections.abc import Iterator
from datetime import tzinfo
from math import inf
from typing import TYPE_CHECKING

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config, opened
from damwatch.quality.flags import Flag
from damwatch.records import Reading
from damwatch.report.words import local, span
from damwatch.store import Store

if TYPE_CHECKING:
    from damwatch.calibration import Calibration
    from damwatch.quality.samples import Sample

commands = typer.Typer()


@commands.command()
def formulas(config: Config = DEFAULT_CONFIG) -> None:
    """Show each formula's newest inputs and its value."""
    from damwatch.quality.samples import Sampler, formed, raw_samples

    with opened(config) as (settings, desk):
        dam, store, zone = settings.dam, desk.store, settings.site.timezone
        sampler, lines = Sampler(dam, store.offsets()), list[str]()
        for name, own in dam.loads.formulas.items():
            readings = _latest(store, list(own.parts), 2 * own.tolerance)
            inputs = [raw_samples(dam, part, readings) for part in own.parts]
            values = list(formed(name, own, inputs, [False] * len(inputs)))
            lines += _account(name, own, inputs, values, "in all" * own.counter, zone)
        for name, instrument in dam.instruments.items():
            if instrument.parts:
                readings = _latest(store, sampler.channels(name), sampler.margin(name))
                inputs, values = sampler.inputs(name, readings), sampler.samples(name, readings)
                lines += _account(name, instrument, inputs, values, instrument.unit, zone)
    print("\n".join(lines) or "No instrument or load is a formula or a sum.")


def _latest(store: Store, channels: list[str], margin: float) -> list[Reading]:
    """Those around the first channel's newest, and each other channel's last before them."""
    newest, last = store.newest_reading(channels[0]), store.last_reading()
    start = newest.time - margin if newest else inf
    firsts = {channel: store.time_until(channel, start, 2, last) for channel in channels}
    return [each for channel in firsts for each in store.readings(channel, firsts[channel])]


def _account(
    name: str,
    own: "Calibration",
    inputs: list[list["Sample"]],
    values: list["Sample"],
    unit: str,
    zone: tzinfo,
) -> Iterator[str]:
    yield f"{name} = {own.formula or ' + '.join(own.parts)}"
    time = inputs[0][-1].time if inputs[0] else inf
    value = values[-1] if values and values[-1].time >= time else None
    chosen = [
        max((s for s in samples if s.time <= (value.time if value else time)), default=None)
        or min(samples, default=None)
        for samples in inputs
    ]
    for part, sample in zip(own.parts, chosen, strict=True):
        yield f"  {part}: " + (
            f"{sample.value:g} at {local(sample.time, zone)}" if sample else "no reading"
        )
    if value and Flag.INVALID not in value.flags:
        yield f"  gives {value.value:g} {unit}".rstrip()
    else:
        yield f"  gives no value: {_why(own, chosen)}"


def _why(own: "Calibration", chosen: list["Sample | None"]) -> str:
    parts: list[Sample] = []
    for name, sample in zip(own.parts, chosen, strict=True):
        if not sample:
            return f"{name} has no reading"
        parts.append(sample)
        if (apart := abs(sample.time - parts[0].time)) > own.tolerance:
            allowed = f"the tolerance is {span(own.tolerance)}"
            return f"{name} was read {span(apart)} from {own.parts[0]}, and {allowed}"
        if Flag.INVALID in sample.flags:
            return f"{name} is invalid"
    try:
        own.result([part.value for part in parts], max(parts).time)
    except ValueError as error:
        return str(error)
    return f"another reading of {own.parts[0]} is nearer to the other inputs"
