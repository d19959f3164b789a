"""The file of a notebook's model: a zip archive of JSON and plain arrays, with no code in it."""

import json
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from damwatch.dam import Dam
from damwatch.model.version import Model
from damwatch.records import UserError
from damwatch.scenario.past import LoadRecord, Past, Samples

FORMAT = 1
Saved = tuple[str, tzinfo, Dam, Model, Past]  # the target, and the zone of times with none


def write(path: Path, target: str, zone: tzinfo, dam: Dam, model: Model, past: Past) -> None:
    """The whole file or none of it."""
    loads = dam.loads.model_dump(mode="json", exclude={"grace", "silent_after"})
    for formula in loads["formulas"].values():
        formula["tolerance"] = f"{formula['tolerance']:.3f}s"
    alarms = {"invalid_values": sorted(dam.alarms.invalid_values)}
    head = {
        "format": FORMAT,
        "target": target,
        "zone": str(pd.DatetimeTZDtype(tz=zone)),
        "dam": {"loads": loads, "instruments": {}, "alarms": alarms},
    }
    with TemporaryDirectory(dir=path.parent) as folder:
        model.save(inner := Path(folder, "model.npz"))
        with ZipFile(whole := Path(folder, "whole"), "w", ZIP_DEFLATED) as archive:
            archive.writestr("head.json", json.dumps(head))
            archive.write(inner, inner.name)
            for number, load in enumerate(dam.loads.measured):
                for key, samples in past[load]._asdict().items():
                    with archive.open(f"{number}/{key}.npy", "w") as file:
                        np.save(file, np.array(samples))
        whole.replace(path)


def read(path: Path) -> Saved:
    try:
        with ZipFile(path) as archive, TemporaryDirectory() as folder:
            head = json.loads(archive.read("head.json"))
            if head["format"] > FORMAT:
                raise UserError(f"{path} was made by a newer damwatch (format {head['format']})")
            dam = Dam.model_validate(head["dam"])
            past = {
                load: LoadRecord._make(
                    Samples(*np.load(archive.open(f"{number}/{key}.npy")))
                    for key in LoadRecord._fields
                )
                for number, load in enumerate(dam.loads.measured)
            }
            zone = pd.DatetimeTZDtype.construct_from_string(head["zone"]).tz
            model = Model.load(Path(archive.extract("model.npz", folder)))
            return head["target"], zone, dam, model, past
    except (UserError, FileNotFoundError):
        raise
    except Exception as error:  # a damaged archive can fail in any way
        raise UserError(f"{path} is damaged, or was not written by Model.save ({error})") from error
