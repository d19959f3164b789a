"""Commands that show and choose model versions."""

import json
from typing import Annotated, Any

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config, Json, Name, Reason, columns, opened
from damwatch.desk.versions import held, pinned
from damwatch.records import UserError, iso
from damwatch.store import Store

commands = typer.Typer(name="models")


def _described(store: Store) -> list[dict[str, Any]]:
    deployments = store.deployments()
    found, others = [], {name: held(store, name) for name in deployments}
    for version, name, made, outcome, record in store.models():
        active, baseline, is_pinned = deployments.get(name, (None, None, False))
        roles = {"active": version == active, "baseline": version == baseline}
        roles["pinned"] = is_pinned and version == active
        roles["judging"] = version == (other.version if (other := others.get(name)) else active)
        times = {key: iso(record[key]) for key in ("trained_from", "trained_until")}
        head = {"version": version, "made": iso(int(made)), "outcome": outcome}
        found.append(head | roles | record | times)
    return found


@commands.callback(invoke_without_command=True)
def models(
    context: typer.Context,
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """List, compare, pin or roll back model versions."""
    if context.invoked_subcommand:
        if config != DEFAULT_CONFIG:
            raise UserError(f"--config goes after {context.invoked_subcommand}")
        return
    with opened(config, guarded=False) as (settings, desk):
        found = _described(desk.store)
    if as_json:
        for model in found:
            print(json.dumps(model))
        return
    rows = [["instrument", "version", "role", "trained until", "RMSE", "outcome"]]
    for name in settings.instruments:
        own = [model for model in found if model["instrument"] == name]
        rows += [_row(model) for model in own] or [[name, "", "", "", "", "waiting for a model"]]
    print(columns(rows))


def _row(model: dict[str, Any]) -> list[str]:
    roles = [role for role in ("active", "baseline", "pinned") if model[role]]
    if model["judging"] != model["active"]:
        roles.append(f"{'judges' if model['judging'] else 'waits'} until the alarm ends")
    score, until = f"{model['scores'][model['combiner']]:.3g}", model["trained_until"][:10]
    return [
        model["instrument"],
        model["version"],
        ", ".join(roles),
        until,
        score,
        model["outcome"],
    ]


@commands.command()
def compare(
    versions: Annotated[list[str], typer.Argument(metavar="VERSION...")],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Show model versions side by side.

    It gives their training periods, errors, weights and settings.
    """
    with opened(config, guarded=False) as (_, desk):
        found = {model["version"]: model for model in _described(desk.store)}
    if unknown := [version for version in versions if version not in found]:
        raise UserError(f"there is no model {unknown[0]}; damwatch models lists them")
    facts = [_facts(found[version]) for version in versions]
    labels = dict.fromkeys(label for each in facts for label in each)
    print(columns([[label, *(each.get(label, "") for each in facts)] for label in labels]))


def _facts(model: dict[str, Any]) -> dict[str, str]:
    facts = {key: str(model[key]) for key in ("version", "instrument", "readings", "combiner")}
    facts |= {key.replace("_", " "): model[key][:10] for key in ("trained_from", "trained_until")}
    facts |= {f"RMSE, {name}": f"{score:.3g}" for name, score in model["scores"].items()}
    facts |= {f"weight, {name}": f"{share:.2f}" for name, share in model["weights"].items()}
    for name, settings in model["settings"].items():
        facts |= {f"{name}.{key}": str(value) for key, value in settings.items()}
    return facts


@commands.command()
def pin(
    name: Name,
    reason: Reason,
    version: Annotated[str | None, typer.Argument(help="Default: the active one.")] = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Keep a version active, whatever retraining finds."""
    with opened(config) as (_, desk):
        print(pinned(desk.store, name, desk.pin(name, version, reason)))


@commands.command()
def unpin(name: Name, reason: Reason, config: Config = DEFAULT_CONFIG) -> None:
    """Let retraining replace the active version again."""
    with opened(config) as (_, desk):
        desk.unpin(name, reason)
    print(f"{name} is no longer pinned.")


@commands.command()
def rollback(name: Name, reason: Reason, config: Config = DEFAULT_CONFIG) -> None:
    """Go back to the previous version, and pin it."""
    with opened(config) as (_, desk):
        print(pinned(desk.store, name, desk.roll_back(name, reason)))
