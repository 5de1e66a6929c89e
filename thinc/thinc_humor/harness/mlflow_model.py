"""Loading of a saved detector by name or run ID, and its interface as an MLflow model.

Logged models name this module as their loader, so it must not move. MLflow and pandas are imported only when
they are needed, so that `explain` and `predict` start quickly.
"""

from __future__ import annotations  # MLflow inspects the signature of `predict`.

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from thinc_humor.datasets.texts import get_contexts
from thinc_humor.detector.model import DetectorModel, PredictionRequest, get_output_types, predict_batch
from thinc_humor.detector.serialization import PRETRAINED_DIRECTORIES, import_tool_modules, load_detector
from thinc_humor.reporting.wording import serialize_prediction
from thinc_humor.runtime.hardware import Hardware

if TYPE_CHECKING:
    import pandas as pd

LOADER_MODULE = "thinc_humor.harness.mlflow_model"
RUN_ID_PATTERN = re.compile("[0-9a-f]{32}")
MLFLOW_TYPES = {float: "double", bool: "boolean", str: "string"}


@dataclass
class PyfuncModel:
    """A detector with the interface of MLflow's `pyfunc` flavor."""

    detector: DetectorModel

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a prediction for each row of `table`, from `text` and any `context` and `against`."""
        import pandas as pd

        texts = table.filter(["text", "against"]).to_numpy().tolist()
        requests = list(map(PredictionRequest, texts, get_contexts(table), strict=True))
        rows = list(map(serialize_prediction, predict_batch(self.detector, requests)))
        # With the dtype `object`, a missing value becomes null in JSON, and not NaN.
        return pd.DataFrame(rows, index=table.index, dtype=object)


def is_run_id(name: str) -> bool:
    """Return whether `name` has the form of an MLflow run ID and is not an existing path."""
    return bool(RUN_ID_PATTERN.fullmatch(name)) and not Path(name).exists()


def open_detector(name: str, hardware: Hardware, module_names: Iterable[str] = ()) -> DetectorModel:
    """Load `name`: a directory, an MLflow run ID, `bundled` or `large`. `module_names` define its tools."""
    import_tool_modules(module_names)
    if not is_run_id(name):
        return load_detector(PRETRAINED_DIRECTORIES.get(name, Path(name)), hardware)

    from thinc_humor.harness.store import download_model

    with TemporaryDirectory() as directory:
        return load_detector(download_model(name, Path(directory)), hardware)


def write_mlmodel(model: DetectorModel, directory: Path, run_id: str) -> None:
    """Write the MLmodel file to `directory`, where the run `run_id` has saved `model`.

    It declares no environment, since MLflow would then look for this package on PyPI.
    """
    from mlflow import pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema

    optional_inputs = ["context"]
    output_types = get_output_types(model)
    if model.target.is_pairwise:
        optional_inputs.append("against")
        output_types |= get_output_types(model, text_count=2)
    output_types |= {"note": str}
    inputs = [ColSpec("string", name, required=name == "text") for name in ("text", *optional_inputs)]
    outputs = [ColSpec(MLFLOW_TYPES[kind], name, required=False) for name, kind in output_types.items()]
    signature = ModelSignature(Schema(list(inputs)), Schema(list(outputs)))
    mlmodel = Model(artifact_path=directory.name, run_id=run_id, signature=signature)
    pyfunc.add_to_model(mlmodel, loader_module=LOADER_MODULE)
    mlmodel.save(str(directory / "MLmodel"))


def _load_pyfunc(path: str) -> PyfuncModel:
    """Load the detector at `path`. MLflow calls this function by name."""
    import_tool_modules()
    return PyfuncModel(load_detector(Path(path), Hardware()))
